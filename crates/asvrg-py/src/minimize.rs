//! The solvers on a finite sum whose gradient the user supplies.

use asvrg::{Batch, FiniteSum, Options, Real};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::data::entries;
use crate::kernel::call_compiled;
use crate::supervise::{Interruption, Outcome, supervise};

#[derive(FromPyObject)]
pub enum Gradient {
    /// The addresses of a compiled function and of its data.
    Compiled(usize, usize),
    /// `(x, terms) -> (value, gradient)`
    Python(Py<PyAny>),
}

struct UserSum<'a, T> {
    gradient: &'a Gradient,
    terms: usize,
    smooth: bool,
    start: &'a [T],
    interruption: &'a Interruption,
}

impl<T: Real + Element> FiniteSum for UserSum<'_, T> {
    type Real = T;
    type Scratch = ();

    fn terms(&self) -> usize {
        self.terms
    }

    fn dimension(&self) -> usize {
        self.start.len()
    }

    fn scratch(&self) {}

    fn is_smooth(&self) -> bool {
        self.smooth
    }

    fn gradient(&self, x: &[T], batch: Batch, gradient: &mut [T], (): &mut ()) -> f64 {
        gradient.fill(T::zero());
        // NaN keeps the solver from trusting what it sees while it winds down.
        if self.interruption.is_raised() {
            return f64::NAN;
        }
        match self.gradient {
            &Gradient::Compiled(address, data) => {
                call_compiled(address, data, x, batch.terms, gradient)
            }
            Gradient::Python(function) => Python::attach(|py| {
                call_python(function.bind(py), x, batch.terms, gradient).unwrap_or_else(|cause| {
                    self.interruption.raise(cause);
                    f64::NAN
                })
            }),
        }
    }
}

/// The function gets copies, which it may keep or change.
fn call_python<T: Real + Element>(
    function: &Bound<'_, PyAny>,
    x: &[T],
    terms: &[usize],
    gradient: &mut [T],
) -> PyResult<f64> {
    let py = function.py();
    let terms = PyArray1::from_iter(py, terms.iter().map(|&term| term as isize));
    let (value, found): (f64, PyReadonlyArray1<T>) = function
        .call1((PyArray1::from_slice(py, x), terms))?
        .extract()?;
    let found = entries(&found)?;
    if found.len() != x.len() {
        return Err(PyValueError::new_err(format!(
            "the gradient has {} entries, but x has {}",
            found.len(),
            x.len()
        )));
    }
    gradient.copy_from_slice(found);
    Ok(value)
}

#[derive(FromPyObject)]
pub enum Start<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
}

#[pyfunction]
pub fn minimize<'py>(
    gradient: Gradient,
    start: Start<'py>,
    terms: usize,
    smooth: bool,
    options: &Bound<'py, PyAny>,
    observer: Option<Py<PyAny>>,
) -> PyResult<Outcome<'py, Bound<'py, PyAny>>> {
    let (sum, options) = ((&gradient, terms, smooth), crate::options::read(options)?);
    match start {
        Start::F64(start) => solve(sum, &start, &options, observer),
        Start::F32(start) => solve(sum, &start, &options, observer),
    }
}

fn solve<'py, T: Real + Element>(
    (gradient, terms, smooth): (&Gradient, usize, bool),
    start: &PyReadonlyArray1<'py, T>,
    options: &Options,
    observer: Option<Py<PyAny>>,
) -> PyResult<Outcome<'py, Bound<'py, PyAny>>> {
    let (py, interruption) = (start.py(), &Interruption::default());
    let mut sum = UserSum {
        gradient,
        terms,
        smooth,
        start: entries(start)?,
        interruption,
    };
    let (x, report, cause) = supervise(py, observer, interruption, |monitor| {
        let mut x = sum.start.to_vec();
        asvrg::minimize(&mut sum, &mut x, options, monitor).map(|report| (x, report))
    })?;
    Ok((x.into_pyarray(py).into_any(), report, cause))
}
