//! The library's theory module, as the classes of `asvrg.theory`.

use asvrg::theory::{self, Theorem};
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;

use crate::error::from_library;

/// A whole number. One that is out of range is a bad value, not an overflow.
fn count(value: &Bound<'_, PyAny>) -> PyResult<u64> {
    value.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(value.py()) {
            PyValueError::new_err(format!("expected a count from 0 to 2**64 - 1, not {value}"))
        } else {
            error
        }
    })
}

/// A sum of `samples` terms whose gradients have the constant `lipschitz`, minimised by workers
/// that read at most `delay` updates late. `alpha`, `beta` and `mu` are the theorems' free
/// constants: by default 2/3, 1/3 and `MAX_MU`.
#[pyclass(frozen, module = "asvrg.theory")]
pub struct Assumptions(theory::Assumptions);

#[pymethods]
impl Assumptions {
    #[new]
    #[pyo3(signature = (samples, delay, lipschitz, *, alpha=None, beta=None, mu=None))]
    fn new(
        #[pyo3(from_py_with = count)] samples: u64,
        #[pyo3(from_py_with = count)] delay: u64,
        lipschitz: f64,
        alpha: Option<f64>,
        beta: Option<f64>,
        mu: Option<f64>,
    ) -> Self {
        let usual = theory::Assumptions::new(samples, delay, lipschitz);
        Self(theory::Assumptions {
            alpha: alpha.unwrap_or(usual.alpha),
            beta: beta.unwrap_or(usual.beta),
            mu: mu.unwrap_or(usual.mu),
            ..usual
        })
    }

    /// What Theorem 1 or 2 guarantees: by default the first whose condition on the delay holds.
    #[pyo3(signature = (theorem=None))]
    fn guarantee(&self, theorem: Option<i64>) -> PyResult<Guarantee> {
        let guarantee = match theorem {
            Some(number) => number
                .to_string()
                .parse()
                .and_then(|theorem| self.0.by(theorem)),
            None => self.0.guarantee(),
        };
        guarantee.map(Guarantee).map_err(from_library)
    }

    /// The longest step that Lemma 1 allows, by default with the constants that the theorems use.
    #[pyo3(signature = (rho_1=None, rho_2=None))]
    fn lemma_step(&self, rho_1: Option<f64>, rho_2: Option<f64>) -> PyResult<f64> {
        self.0.lemma_step(rho_1, rho_2).map_err(from_library)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// A step and an epoch length, and what they guarantee.
#[pyclass(frozen, module = "asvrg.theory")]
pub struct Guarantee(theory::Guarantee);

#[pymethods]
impl Guarantee {
    /// 1 or 2.
    #[getter]
    fn theorem(&self) -> u8 {
        match self.0.theorem {
            Theorem::One => 1,
            Theorem::Two => 2,
        }
    }

    /// The step γ.
    #[getter]
    fn step(&self) -> f64 {
        self.0.step
    }

    /// The updates between snapshots, m.
    #[getter]
    fn epoch_length(&self) -> u64 {
        self.0.epoch_length
    }

    /// The most that the mean squared gradient norm over `updates` updates can be in expectation,
    /// from a start that lies `gap` above the minimum.
    fn bound(&self, gap: f64, #[pyo3(from_py_with = count)] updates: u64) -> PyResult<f64> {
        self.0.bound(gap, updates).map_err(from_library)
    }

    /// Theorem 3: the updates after which that mean exceeds `epsilon` with probability at most `eta`.
    fn updates_needed(&self, gap: f64, epsilon: f64, eta: f64) -> PyResult<f64> {
        self.0
            .updates_needed(gap, epsilon, eta)
            .map_err(from_library)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
