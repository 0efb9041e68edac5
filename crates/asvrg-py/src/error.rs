//! The crates' errors as Python's exceptions.

use std::io;

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};

pub fn from_library(error: asvrg::Error) -> PyErr {
    match error {
        asvrg::Error::Worker(_) => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

pub fn from_files(error: asvrg_io::Error) -> PyErr {
    use asvrg_io::Error::{Library, Read, Write};
    match error {
        // The kind picks the subclass of `OSError`, such as `FileNotFoundError`.
        Read { ref cause, .. } | Write { ref cause, .. } => {
            io::Error::new(cause.kind(), error.to_string()).into()
        }
        Library(error) => from_library(error),
        _ => PyValueError::new_err(error.to_string()),
    }
}
