//! Fits over shards. Python carries the messages, and never looks inside them.

mod shard;

use asvrg::cluster::Transport;
use asvrg::{Error, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
pub use shard::Shard;

use crate::error::from_library;
use crate::fit::Config;
use crate::model::Model;
use crate::supervise::{Interruption, Outcome, supervise};

/// How long an interrupted fit still waits for the round that is under way.
const PATIENCE_SECONDS: f64 = 1.0;

/// A Python object with the methods `brief`, `ask` and `reply`.
struct Carrier<'a> {
    object: &'a Py<PyAny>,
    interruption: &'a Interruption,
}

impl Carrier<'_> {
    /// An exception ends the fit, and is raised again in its caller.
    fn call<T>(&self, body: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| body(self.object.bind(py))).map_err(|cause| {
            self.interruption.raise(cause);
            Error::Worker("the transport raised an exception".into())
        })
    }
}

impl Transport for Carrier<'_> {
    fn brief(&mut self, brief: Vec<u8>) -> Result<()> {
        self.call(|object| object.call_method1("brief", (&brief[..],)).map(drop))
    }

    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        self.call(|object| object.call_method1("ask", (&request[..],)).map(drop))?;
        loop {
            let reply: Option<PyBackedBytes> = self.call(|object| {
                Ok(object
                    .call_method1("reply", (PATIENCE_SECONDS,))?
                    .extract()?)
            })?;
            match reply {
                Some(reply) => return Ok(reply.to_vec()),
                None if self.interruption.is_raised() => {
                    return Err(Error::Worker("the round was given up".into()));
                }
                None => {}
            }
        }
    }
}

#[pyfunction]
pub fn fit_shards<'py>(
    config: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
    transport: Py<PyAny>,
    observer: Option<Py<PyAny>>,
) -> PyResult<Outcome<'py, Model>> {
    let (py, interruption) = (config.py(), &Interruption::default());
    let config = pythonize::depythonize::<Config>(config)?.settle();
    let options = crate::options::read(options)?;
    supervise(py, observer, interruption, |monitor| {
        let carrier = &mut Carrier {
            object: &transport,
            interruption,
        };
        let (model, report) = config.fit_shards(carrier, &options, monitor)?;
        Ok((Model(model), report))
    })
}

#[pyfunction]
pub fn merge_replies(py: Python<'_>, replies: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let replies: Vec<&[u8]> = replies.iter().map(|reply| &reply[..]).collect();
    py.detach(|| asvrg::cluster::merge(&replies))
        .map_err(from_library)
}
