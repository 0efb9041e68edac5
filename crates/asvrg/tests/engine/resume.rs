//! A seeded fit that resumes from any checkpoint ends exactly as it would have.

use std::fmt::Debug;
use std::time::Duration;

use asvrg::{
    Activation, Dataset, Error, FmConfig, LinearConfig, Matrix, MlpConfig, Monitor, Options,
    Report, Result, Solver, Targets,
};

use crate::problems::{Sparse, uniform};

fn check<M: PartialEq + Debug>(fit: impl Fn(&mut Monitor) -> Result<(M, Report)>) {
    let mut states = Vec::new();
    let (whole, report) = fit(
        &mut Monitor::default().checkpoint_every(Duration::ZERO, |state| {
            states.push(state.to_vec());
            Ok(())
        }),
    )
    .unwrap();
    assert!(states.len() >= 2);
    for state in [0, states.len() / 2, states.len() - 2].map(|i| &states[i]) {
        let (resumed, again) = fit(&mut Monitor::default().resume_from(state)).unwrap();
        assert!(
            resumed == whole
                && (again.passes, again.trace.len()) == (report.passes, report.trace.len())
        );
    }
    let newer = [&[2], &states[0][1..]].concat();
    for bad in [
        &newer[..],
        &states[0][..9],
        &states[0][..states[0].len() - 1],
    ] {
        assert!(matches!(
            fit(&mut Monitor::default().resume_from(bad)),
            Err(Error::Checkpoint(_))
        ));
    }
}

#[test]
fn every_kind_of_fit_resumes() {
    let (rows, sparse) = (uniform(1500 * 3, 1), Sparse::one_hot(1500, &[5, 30, 80], 2));
    let values: Vec<f64> = rows
        .chunks(3)
        .zip(sparse.indices.chunks(3))
        .map(|(r, ids)| r[0] * r[1] + f64::from(ids[0] + ids[1] % 3))
        .collect();
    let targets = Targets::Values {
        values: &values,
        outputs: 1,
    };
    let [dense, sparse] = [
        Dataset::new(Matrix::new(&rows, 3).unwrap(), targets),
        Dataset::new(sparse.csr(), targets),
    ]
    .map(Result::unwrap);
    let auto = Options {
        seed: Some(1),
        threads: Some(2),
        ..Options::default()
    };
    let tight = Options {
        tol: Some(1e-9),
        passes: Some(60.0),
        ..auto.clone()
    };
    let named = Options {
        solver: Solver::Svrg,
        passes: Some(12.0),
        ..auto.clone()
    };

    let dropout = MlpConfig {
        hidden: vec![20],
        dropout: 0.1,
        ..MlpConfig::default()
    };
    let smooth = MlpConfig {
        hidden: vec![20],
        activation: Activation::Tanh,
        ..MlpConfig::default()
    };
    for (config, data, options) in [
        (&dropout, &dense, &auto),
        (&smooth, &dense, &tight),
        (&dropout, &dense, &named),
        (&dropout, &sparse, &auto),
    ] {
        check(|monitor| {
            config
                .fit(data, None, options, monitor)
                .map(|(model, report)| (model.to_parts(), report))
        });
    }
    // Too few passes for Newton's method.
    let dual = Options {
        passes: Some(29.0),
        ..tight.clone()
    };
    for options in [&tight, &dual, &named] {
        check(|monitor| {
            LinearConfig {
                l1: 1e-3,
                ..LinearConfig::default()
            }
            .fit(&sparse, None, options, monitor)
        });
    }
    check(|monitor| {
        FmConfig::default()
            .fit(&sparse, None, &auto, monitor)
            .map(|(model, report)| (model.to_parts(), report))
    });
}

#[test]
fn a_fit_on_a_working_set_resumes() {
    let (rows, columns) = (300, 800);
    let x = uniform(rows * columns, 3);
    let values: Vec<f64> = x
        .chunks(columns)
        .map(|row| row[..40].iter().sum())
        .collect();
    let targets = Targets::Values {
        values: &values,
        outputs: 1,
    };
    let data = Dataset::new(Matrix::new(&x, columns).unwrap(), targets).unwrap();
    let options = Options {
        seed: Some(1),
        epoch_length: Some(1),
        ..Options::default()
    };
    // The weaker penalty outgrows the set.
    for l1 in [0.1, 1e-3] {
        let config = LinearConfig {
            l1,
            ..LinearConfig::default()
        };
        check(|monitor| config.fit(&data, None, &options, monitor));
    }
}
