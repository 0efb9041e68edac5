//! The solver's settings, from a dictionary.

use std::time::Duration;

use asvrg::{Measure, Options, Solver, Step};
use pyo3::prelude::*;
use serde::Deserialize;

/// A key that is missing or `None` leaves the choice to the library.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    solver: Solver,
    threads: Option<usize>,
    step: Option<f64>,
    theory_step: bool,
    lipschitz: Option<f64>,
    batch: Option<usize>,
    passes: Option<f64>,
    tol: Option<f64>,
    seed: Option<u64>,
    epoch_length: Option<usize>,
    warm_passes: Option<f64>,
    simulate_workers: Option<usize>,
    seconds: Option<f64>,
    measure_result: bool,
}

pub fn read(settings: &Bound<'_, PyAny>) -> PyResult<Options> {
    let settings: Settings = pythonize::depythonize(settings)?;
    Ok(Options {
        solver: settings.solver,
        threads: settings.threads,
        step: match settings.step {
            _ if settings.theory_step => Step::Theory {
                lipschitz: settings.lipschitz,
            },
            Some(step) => Step::Fixed(step),
            None => Step::Measured,
        },
        batch: settings.batch,
        passes: settings.passes,
        tol: settings.tol,
        seed: settings.seed,
        epoch_length: settings.epoch_length,
        warm_passes: settings.warm_passes,
        simulate_workers: settings.simulate_workers,
        // A time too long to represent is no limit.
        time_limit: settings
            .seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        measure: if settings.measure_result {
            Measure::Last
        } else {
            Measure::Never
        },
        ..Options::default()
    })
}
