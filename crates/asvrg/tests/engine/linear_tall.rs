//! Linear models on far more rows than weights, where Newton's method starts on a sample.

use asvrg::{Dataset, LinearConfig, Matrix, Monitor, Options, StopReason, Targets};
use nalgebra::{DMatrix, DVector};

use crate::problems::uniform;

#[test]
fn a_column_that_the_sample_misses_is_still_fitted() {
    let (rows, columns, l2) = (60_000, 6, 1e-6);
    let mut x = DMatrix::from_row_slice(rows, columns, &uniform(rows * columns, 1));
    x.column_mut(0).fill(0.0);
    (1..=7).for_each(|k| x[(8_111 * k, 0)] = 1.0);
    let truth = DVector::from_row_slice(&[-9.0, 3.0, -2.0, 1.0, 0.5, 0.0]);
    let scores = &x * truth + 2.0 * DVector::from_vec(uniform(rows, 2));
    let labels: Vec<u32> = scores.iter().map(|&z| u32::from(z > 0.0)).collect();

    let by_rows = x.transpose();
    let matrix = Matrix::new(by_rows.as_slice(), columns).unwrap();
    let data = Dataset::new(
        matrix,
        Targets::Classes {
            labels: &labels,
            classes: 2,
        },
    )
    .unwrap();
    let config = LinearConfig {
        l2: Some(l2),
        ..LinearConfig::default()
    };
    let options = Options {
        seed: Some(1),
        tol: Some(1e-6),
        ..Options::default()
    };
    let (model, report) = config
        .fit(&data, None, &options, &mut Monitor::default())
        .unwrap();

    let parts = model.to_parts();
    let weights = DVector::from_vec(parts.weights);
    let scores = (&x * &weights).add_scalar(parts.bias[0]);
    let slopes = DVector::from_fn(rows, |i, _| {
        1.0 / (1.0 + (-scores[i]).exp()) - f64::from(labels[i])
    });
    let gradient = x.tr_mul(&slopes) / rows as f64 + l2 * &weights;
    assert!(
        gradient.amax() < 1e-6 && slopes.mean().abs() < 1e-6,
        "{gradient}"
    );
    assert!(weights[0] < -1.0 && report.stop_reason == StopReason::Converged);
}

#[test]
fn the_difference_of_two_timestamps_is_found() {
    let rows = 20_000;
    let (starts, lengths) = (uniform(rows, 3), uniform(rows, 4));
    let pairs = starts.iter().zip(&lengths).map(|(start, length)| {
        let start = 1.7e9 + 1.5e7 * start;
        [start, start + 30.0 * (length + 1.0)]
    });
    let x: Vec<f64> = pairs.flatten().collect();
    let targets = Targets::Values {
        values: &lengths,
        outputs: 1,
    };
    let data = Dataset::new(Matrix::new(&x, 2).unwrap(), targets).unwrap();
    let fit =
        LinearConfig::default().fit(&data, None, &Options::default(), &mut Monitor::default());
    let weights = fit.unwrap().0.to_parts().weights;
    assert!((30.0 * weights[1] - 1.0).abs() < 0.01, "{weights:?}");
}
