//! Linear models on dense rows that are very tall, very wide or nearly collinear.

use asvrg::{
    Dataset, LinearConfig, LinearView, Loss, Matrix, Monitor, Options, StopReason, Targets,
};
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
fn the_difference_of_two_timestamps_is_found_with_any_kind_of_intercept() {
    [500, 20_000].into_iter().for_each(find_a_difference);
}

fn find_a_difference(rows: usize) {
    let (starts, lengths) = (uniform(rows, 3), uniform(rows, 4));
    let pairs = starts.iter().zip(&lengths).map(|(start, length)| {
        let start = 1.7e9 + 1.5e7 * start;
        [start, start + 30.0 * length]
    });
    let x: Vec<f64> = pairs.flatten().collect();
    let labels: Vec<u32> = lengths
        .iter()
        .map(|&length| u32::from(length > 0.3))
        .collect();
    let values = Targets::Values {
        values: &lengths,
        outputs: 1,
    };
    let classes = Targets::Classes {
        labels: &labels,
        classes: 2,
    };
    for (intercept, penalised_intercept) in [(true, None), (true, Some(1.0)), (false, None)] {
        let fit = |targets, loss| {
            let config = LinearConfig {
                loss: Some(loss),
                intercept,
                penalised_intercept,
                ..LinearConfig::default()
            };
            let data = Dataset::new(Matrix::new(&x, 2).unwrap(), targets).unwrap();
            let fit = config.fit(&data, None, &Options::default(), &mut Monitor::default());
            fit.unwrap().0
        };
        let weights = fit(values, Loss::Squared).to_parts().weights;
        assert!((30.0 * weights[1] - 1.0).abs() < 1e-4, "{weights:?}");

        let scores = fit(classes, Loss::SquaredHinge).predict(Matrix::new(&x, 2).unwrap(), None);
        let pairs = scores.unwrap().into_iter().zip(&labels);
        let wrong = pairs
            .filter(|&(z, &label)| u32::from(z > 0.0) != label)
            .count();
        assert!(wrong < rows / 50, "{wrong}");
    }
}

/// From a few columns in use to so many that they are no longer solved for alone.
#[test]
fn wide_rows_under_l1_meet_the_conditions_for_the_optimum() {
    for (rows, columns, outputs, l1) in
        [(150, 3000, 1, 0.1), (200, 900, 3, 0.1), (500, 700, 1, 2e-3)]
    {
        let by_rows = uniform(rows * columns, 5);
        let x = DMatrix::from_row_slice(rows, columns, &by_rows);
        let noise = DMatrix::from_vec(rows, outputs, uniform(rows * outputs, 6));
        let y = x.columns(0, outputs) - 2.0 * x.columns(7, outputs) + noise;
        let values = y.transpose();
        let targets = Targets::Values {
            values: values.as_slice(),
            outputs,
        };
        let data = Dataset::new(Matrix::new(&by_rows, columns).unwrap(), targets).unwrap();
        let config = LinearConfig {
            l1,
            ..LinearConfig::default()
        };
        let options = Options {
            tol: Some(1e-7),
            ..Options::default()
        };
        let (model, report) = (config.fit(&data, None, &options, &mut Monitor::default())).unwrap();

        let LinearView { weights, bias, .. } = model.view();
        let weights = DMatrix::from_row_slice(columns, outputs, weights);
        let errors = &x * &weights + DMatrix::from_fn(rows, outputs, |_, k| bias[k]) - y;
        let gradient = x.tr_mul(&errors) / rows as f64;
        let violation = gradient.zip_map(&weights, |g, w| match w == 0.0 {
            true => (g.abs() - l1).max(0.0),
            false => g + l1.copysign(w),
        });
        assert!(
            violation.amax().max(errors.row_mean().amax()) < 1e-5,
            "{columns}: {report:?}"
        );
        assert!(weights[(7, 0)] < -1.0 && report.stop_reason == StopReason::Converged);
    }
}

#[test]
fn borrowed_weights_predict_as_a_matrix_product_does() {
    for (rows, columns, outputs) in [(300, 7, 1), (40, 33, 5), (700, 9, 37)] {
        let single = |values: Vec<f64>| values.into_iter().map(|v| v as f32).collect::<Vec<_>>();
        let (x, weights) = (
            single(uniform(rows * columns, 7)),
            single(uniform(columns * outputs, 8)),
        );
        let mut model = LinearView {
            weights: &weights,
            bias: &uniform(outputs, 9),
            loss: Loss::Squared,
        };
        let expected = DMatrix::from_row_slice(rows, columns, &x).cast::<f64>()
            * DMatrix::from_row_slice(columns, outputs, &weights).cast::<f64>()
            + DMatrix::from_fn(rows, outputs, |_, k| model.bias[k]);
        let matrix = Matrix::new(&x, columns).unwrap().into();
        let found: Vec<f32> = model.predict(matrix, None).unwrap();
        assert!((DMatrix::from_row_slice(rows, outputs, &found).cast() - expected).amax() < 1e-4);

        let damaged = vec![f32::NAN; weights.len()];
        model.weights = &damaged;
        let refusal = model.predict::<f64>(matrix, None).unwrap_err().to_string();
        assert!(refusal.contains("weights"), "{refusal}");
    }
}

fn objective(config: &LinearConfig, x: &[f64], columns: usize, targets: Targets) -> f64 {
    let data = Dataset::new(Matrix::new(x, columns).unwrap(), targets).unwrap();
    let options = Options {
        seed: Some(1),
        ..Options::default()
    };
    let (_, report) = config
        .fit(&data, None, &options, &mut Monitor::default())
        .unwrap();
    report.objective
}

#[test]
fn copies_of_columns_leave_the_optimum_under_a_very_weak_l1_as_it_is() {
    let (rows, columns, copies) = (80, 60, 45);
    let x = uniform(rows * columns, 10);
    let labels: Vec<u32> = x
        .chunks(columns)
        .map(|row| u32::from(row[..9].iter().sum::<f64>() > 0.0))
        .collect();
    let copied: Vec<f64> = x.iter().flat_map(|&value| vec![value; copies]).collect();
    let targets = Targets::Classes {
        labels: &labels,
        classes: 2,
    };
    let config = LinearConfig {
        loss: Some(Loss::SquaredHinge),
        l1: 1e-6,
        ..LinearConfig::default()
    };
    let least = objective(&config, &x, columns, targets);
    let found = objective(&config, &copied, columns * copies, targets);
    assert!((found / least - 1.0).abs() < 1e-2, "{found}, {least}");
}

#[test]
fn a_working_set_sees_past_a_common_offset() {
    let (rows, columns) = (60, 3000);
    let x = uniform(rows * columns, 11);
    let score = |row: &[f64]| row[0] - row[1] + 3.0 * (row[2] - row[3]);
    let values: Vec<f64> = x.chunks(columns).map(score).collect();
    let shifted: Vec<f64> = x.iter().map(|value| value + 1e5).collect();
    let targets = Targets::Values {
        values: &values,
        outputs: 1,
    };
    let config = LinearConfig {
        l1: 0.01,
        intercept: false,
        ..LinearConfig::default()
    };
    // The true weights cancel the offset, and cost only their penalty.
    let found = objective(&config, &shifted, columns, targets);
    assert!(found < 8.0 * config.l1, "{found}");
}
