//! Runs a fit beside the interpreter.
//!
//! Python handles signals only on its main thread, and only when asked. So the fit gets a thread of
//! its own, while the caller's waits without the GIL, passes on progress and asks about signals.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use asvrg::{Monitor, Record, Report};
use pyo3::exceptions::{PyBaseException, PyRuntimeError};
use pyo3::prelude::*;

use crate::error::from_library;

const SIGNAL_POLL: Duration = Duration::from_millis(50);
/// As much as a main thread has, for the sake of a gradient that is written in Python.
const STACK_BYTES: usize = 8 << 20;

/// Stops a fit from any thread, and keeps the exception that did.
#[derive(Default)]
pub struct Interruption {
    flag: AtomicBool,
    cause: Mutex<Option<PyErr>>,
}

impl Interruption {
    /// The first cause is the one that is kept.
    pub fn raise(&self, cause: PyErr) {
        let mut first = self.cause.lock().unwrap_or_else(PoisonError::into_inner);
        first.get_or_insert(cause);
        self.flag.store(true, Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.flag.load(Relaxed)
    }

    fn take(&self) -> Option<PyErr> {
        self.cause.lock().ok()?.take()
    }
}

/// The result, the report as a dictionary, and the exception that cut the fit short, if any. That
/// is returned and not raised, so that the caller can keep the result first.
pub type Outcome<'py, T> = (T, Bound<'py, PyAny>, Option<Py<PyBaseException>>);

/// Runs `work`, calling `observer` on this thread with each record of its trace.
pub fn supervise<'py, T: Send>(
    py: Python<'py>,
    observer: Option<Py<PyAny>>,
    interruption: &Interruption,
    work: impl FnOnce(&mut Monitor) -> asvrg::Result<(T, Report)> + Send,
) -> PyResult<Outcome<'py, T>> {
    let observer = observer.as_ref();
    let mut scores = Vec::new();
    let note_score = |passes, score| scores.push((passes, score));
    let outcome = py.detach(|| {
        thread::scope(|scope| {
            let (sender, records) = mpsc::channel();
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            // The monitor owns the sender, so the channel closes when the fit ends, however it does.
            let fit = builder.spawn_scoped(scope, move || {
                let forward = move |record: &Record| {
                    if observer.is_some() {
                        _ = sender.send(record.clone());
                    }
                };
                let monitor = Monitor::default().cancel_on(&interruption.flag);
                work(&mut monitor.observe(forward).observe_scores(note_score))
            })?;
            loop {
                let record = match records.recv_timeout(SIGNAL_POLL) {
                    Err(RecvTimeoutError::Disconnected) => break,
                    record => record.ok(),
                };
                if !interruption.is_raised()
                    && let Err(cause) = Python::attach(|py| attend(py, observer.zip(record)))
                {
                    interruption.raise(cause);
                }
            }
            fit.join().map_err(panicked)?.map_err(from_library)
        })
    });
    conclude(py, outcome, scores, interruption)
}

/// As [`supervise`], for `work` whose records follow each other closely. It runs on this thread,
/// which saves a tenth of a millisecond, and asks about signals between records.
pub fn attend_to<'py, T: Send>(
    py: Python<'py>,
    observer: Option<Py<PyAny>>,
    work: impl FnOnce(&mut Monitor) -> asvrg::Result<(T, Report)> + Send,
) -> PyResult<Outcome<'py, T>> {
    let (observer, interruption) = (observer.as_ref(), &Interruption::default());
    let outcome = py.detach(|| {
        let mut asked = Instant::now();
        let on_record = |record: &Record| {
            if !interruption.is_raised() && (observer.is_some() || asked.elapsed() > SIGNAL_POLL) {
                asked = Instant::now();
                if let Err(cause) =
                    Python::attach(|py| attend(py, observer.zip(Some(record.clone()))))
                {
                    interruption.raise(cause);
                }
            }
        };
        let mut monitor = Monitor::default()
            .cancel_on(&interruption.flag)
            .observe(on_record);
        catch_unwind(AssertUnwindSafe(|| work(&mut monitor)))
            .map_err(panicked)?
            .map_err(from_library)
    });
    conclude(py, outcome, Vec::new(), interruption)
}

fn panicked(_: Box<dyn Any + Send>) -> PyErr {
    PyRuntimeError::new_err("the fit panicked, which is a bug in asvrg")
}

fn conclude<'py, T>(
    py: Python<'py>,
    outcome: PyResult<(T, Report)>,
    scores: Vec<(f64, f64)>,
    interruption: &Interruption,
) -> PyResult<Outcome<'py, T>> {
    match (outcome, interruption.take()) {
        (Ok((result, report)), cause) => {
            let report = pythonize::pythonize(py, &report)?;
            if !scores.is_empty() {
                report.set_item("validation_scores", scores)?;
            }
            Ok((result, report, cause.map(|cause| cause.into_value(py))))
        }
        (Err(error), cause) => Err(cause.unwrap_or(error)),
    }
}

fn attend(py: Python<'_>, news: Option<(&Py<PyAny>, Record)>) -> PyResult<()> {
    if let Some((observer, record)) = news {
        observer.call1(py, (pythonize::pythonize(py, &record)?,))?;
    }
    py.check_signals()
}
