//! A caller's ways to watch, stop, save and resume a fit.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::Record;
use crate::{Error, Result};

type Observer<'a> = Box<dyn FnMut(&Record) + 'a>;
type Store<'a> = Box<dyn FnMut(&[u8]) -> io::Result<()> + 'a>;

/// Watches, stops, saves and resumes a fit. The default does none of these.
#[derive(Default)]
pub struct Monitor<'a> {
    observer: Option<Observer<'a>>,
    score_observer: Option<Box<dyn FnMut(f64, f64) + 'a>>,
    /// The time between checkpoints, when the last was made, and where they go.
    checkpoints: Option<(Duration, Instant, Store<'a>)>,
    resumed: Option<&'a [u8]>,
    pub(crate) cancel: Cancel<'a>,
}

impl<'a> Monitor<'a> {
    /// Calls `observer` on the calling thread with each new record.
    #[must_use]
    pub fn observe(mut self, observer: impl FnMut(&Record) + 'a) -> Self {
        self.observer = Some(Box::new(observer));
        self
    }

    /// Calls `observer` with the passes and a network's accuracy or R² on its validation rows, for
    /// each record that has a validation loss. This takes one more prediction of those rows.
    #[must_use]
    pub fn observe_scores(mut self, observer: impl FnMut(f64, f64) + 'a) -> Self {
        self.score_observer = Some(Box::new(observer));
        self
    }

    /// Ends the fit within one batch of `flag` being set, with the best parameters so far.
    #[must_use]
    pub fn cancel_on(mut self, flag: &'a AtomicBool) -> Self {
        self.cancel.flag = Some(flag);
        self
    }

    /// Hands `store` the fit's whole state between epochs, at most once every `interval`. An error
    /// from it ends the fit.
    #[must_use]
    pub fn checkpoint_every(
        mut self,
        interval: Duration,
        store: impl FnMut(&[u8]) -> io::Result<()> + 'a,
    ) -> Self {
        self.checkpoints = Some((interval, Instant::now(), Box::new(store)));
        self
    }

    /// Carries on from a stored state. The data and settings must be the same, which the fit can
    /// check only by their sizes. A seeded fit then ends exactly as it would have.
    #[must_use]
    pub fn resume_from(mut self, state: &'a [u8]) -> Self {
        self.resumed = Some(state);
        self
    }

    pub(super) fn begin(&mut self, time_limit: Option<Duration>) {
        self.cancel.deadline = time_limit.and_then(|limit| Instant::now().checked_add(limit));
    }

    pub(crate) fn tell(&mut self, record: &Record) {
        if let Some(observer) = &mut self.observer {
            observer(record);
        }
    }

    pub(super) fn tell_score(&mut self, passes: f64, score: impl FnOnce() -> Option<f64>) {
        if let Some(observer) = &mut self.score_observer
            && let Some(score) = score()
        {
            observer(passes, score);
        }
    }

    pub(super) fn resumed(&self) -> Option<&'a [u8]> {
        self.resumed
    }

    pub(super) fn is_checkpointing(&self) -> bool {
        self.checkpoints.is_some()
    }

    pub(super) fn checkpoint_is_due(&self) -> bool {
        self.checkpoints
            .as_ref()
            .is_some_and(|(interval, last, _)| last.elapsed() >= *interval)
    }

    pub(super) fn store(&mut self, state: &[u8]) -> Result<()> {
        if let Some((_, last, store)) = &mut self.checkpoints {
            store(state).map_err(|error| Error::Checkpoint(error.to_string()))?;
            *last = Instant::now();
        }
        Ok(())
    }
}

/// The part of a [`Monitor`] that the workers see.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cancel<'a> {
    flag: Option<&'a AtomicBool>,
    deadline: Option<Instant>,
}

impl Cancel<'_> {
    pub fn is_set(self) -> bool {
        self.was_asked() || self.seconds_left() == Some(0.0)
    }

    /// A sweep that is not `charged` to the fit only measures, and is off the clock.
    pub fn for_sweep(self, charged: bool) -> Self {
        Self {
            deadline: self.deadline.filter(|_| charged),
            ..self
        }
    }

    pub fn was_asked(self) -> bool {
        self.flag.is_some_and(|flag| flag.load(Relaxed))
    }

    pub fn seconds_left(self) -> Option<f64> {
        self.deadline.map(|deadline| {
            deadline
                .saturating_duration_since(Instant::now())
                .as_secs_f64()
        })
    }
}
