//! `asvrg._asvrg`, the private extension module of the Python package.
//!
//! It lends NumPy's buffers to the library and converts what comes back. Names, defaults and
//! scikit-learn's conventions are the business of `python/asvrg`, where `_asvrg.pyi` describes this
//! interface.

mod cluster;
mod data;
mod error;
mod files;
mod fit;
mod history;
mod kernel;
mod minimize;
mod model;
mod options;
mod supervise;
mod theory;

use pyo3::prelude::*;

#[pymodule]
mod _asvrg {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        cluster::{Shard, fit_shards, merge_replies},
        files::{encode_table, load_libsvm, load_model, save_model},
        fit::{fit, fit_batch},
        minimize::minimize,
        model::{Model, predict_linear},
        theory::{Assumptions, Guarantee},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_MU: f64 = asvrg::theory::MAX_MU;

    #[pyfunction]
    fn available_threads() -> usize {
        asvrg::available_threads()
    }

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| asvrg_cli::run(arguments))
    }
}
