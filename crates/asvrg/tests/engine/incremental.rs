//! Training on a stream of batches.

use asvrg::{
    Dataset, FmConfig, History, LinearConfig, Matrix, Monitor, Options, Solver, Step, Targets,
};

use crate::problems::uniform;

const WEIGHTS: [f64; 3] = [2.0, -0.03, 500.0];

/// Columns of very different sizes and means, and an exactly linear target.
fn table(rows: usize, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let units = [(1.0, 2000.0), (100.0, 0.0), (1e-3, 0.0)].iter().cycle();
    let values = uniform(3 * rows, seed).into_iter().zip(units);
    let x: Vec<f64> = values.map(|(u, (unit, mean))| u * unit + mean).collect();
    let target = |row: &[f64]| row.iter().zip(WEIGHTS).map(|(a, w)| a * w).sum();
    let y = x.chunks(3).map(target).collect();
    (x, y)
}

fn dataset<'a>(x: &'a [f64], values: &'a [f64]) -> Dataset<'a> {
    let targets = Targets::Values { values, outputs: 1 };
    Dataset::new(Matrix::new(x, 3).unwrap(), targets).unwrap()
}

fn seeded() -> Options {
    Options {
        seed: Some(0),
        ..Options::default()
    }
}

#[test]
fn single_rows_lead_to_the_true_weights() {
    let (x, y) = table(1500, 1);
    let config = LinearConfig {
        l2: Some(0.0),
        ..LinearConfig::default()
    };
    let (mut model, mut history) = (None, History::default());
    for (row, target) in x.chunks(3).zip(y.chunks(1)) {
        let (batch, monitor) = (dataset(row, target), &mut Monitor::default());
        let fit = config.fit_batch(model.as_ref(), &mut history, &batch, &seeded(), monitor);
        model = Some(fit.unwrap().0);
    }
    for (found, truth) in model.unwrap().to_parts().weights.iter().zip(WEIGHTS) {
        assert!((found / truth - 1.0).abs() < 1e-3, "{found} for {truth}");
    }
}

#[test]
fn new_units_leave_a_factorization_machine_the_same_function() {
    let ((x, y), (mut moved, _)) = (table(200, 1), table(200, 2));
    moved.iter_mut().for_each(|value| *value *= 1.0005);
    let y: Vec<f64> = (y.iter().zip(x.chunks(3)))
        .map(|(y, row)| y + 50.0 * row[1] * row[2])
        .collect();
    let (config, mut history) = (FmConfig::default(), History::default());
    let mut fit = |start, x, step| {
        let (options, monitor) = (Options { step, ..seeded() }, &mut Monitor::default());
        let fit = config.fit_batch(start, &mut history, &dataset(x, &y), &options, monitor);
        fit.unwrap().0
    };
    let first = fit(None, &x, Step::Measured);
    let second = fit(Some(&first), &moved, Step::Fixed(1e-12));
    assert_ne!(
        first.to_parts().input_offset,
        second.to_parts().input_offset
    );
    let rows = Matrix::new(&x, 3).unwrap();
    let [before, after] = [&first, &second].map(|model| model.predict(rows, None).unwrap());
    assert!(before.iter().zip(after).all(|(a, b)| (a - b).abs() < 1e-3));
}

#[test]
fn a_refused_batch_leaves_the_history_as_it_was() {
    let (mut x, y) = table(20, 1);
    let (config, mut history) = (LinearConfig::default(), History::default());
    let fit = |history: &mut History, x: &[f64], solver| {
        let (options, monitor) = (Options { solver, ..seeded() }, &mut Monitor::default());
        config.fit_batch(None, history, &dataset(x, &y), &options, monitor)
    };
    fit(&mut history, &x, Solver::Auto).unwrap();
    let before = history.clone();
    assert!(fit(&mut history, &x, Solver::Svrg).is_err());
    x[7] = f64::NAN;
    assert!(fit(&mut history, &x, Solver::Auto).is_err());
    assert_eq!(history, before);
}
