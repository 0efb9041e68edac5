//! The steps that the outer loop is built from. The loop and its control know nothing else of the
//! problem, so they serve any engine: one that updates densely, sparsely or on other machines.

use super::curvature::Curvature;
use crate::Result;
use crate::random::Key;

/// The share of a cycle over which the step rises.
pub(crate) const RISE: f64 = 0.12;

pub(crate) trait Engine<T> {
    fn landscape(&self) -> Landscape;

    fn lipschitz(&self) -> Option<f64> {
        None
    }

    /// The factor from the engine's objective to the reported one.
    fn reported_scale(&self) -> f64;

    /// Refreshes the preconditioner at x.
    fn adapt(&mut self, _x: &[T], _key: Key) {}

    fn curvature(&mut self, x: &[T]) -> Result<Curvature>;

    /// Whether its epochs depend on that measurement even when the step is given.
    fn needs_curvature(&self) -> bool {
        false
    }

    /// The objective on a small sample that never changes, so that two points can be compared
    /// cheaply and without sampling noise.
    fn sampled_objective(&mut self, x: &[T]) -> Result<f64>;

    fn validation_loss(&mut self, x: &[T]) -> Result<Option<f64>>;

    /// The full gradient at x. If `anchor`, x becomes the snapshot of the epochs that follow. The
    /// result means nothing if the fit was cancelled meanwhile.
    fn full_gradient(&mut self, x: &[T], noise: Key, anchor: bool) -> Result<Exact>;

    fn inner_epoch(&mut self, x: &mut [T], epoch: &Epoch, place: Place) -> Result<Tally>;

    /// What a checkpoint must keep besides x and what a snapshot there would restore.
    fn save(&self) -> Vec<f64>;

    /// Takes back what `save` gave. `None` if it does not fit.
    fn restore(&mut self, saved: &[f64]) -> Option<()>;
}

/// What `auto` may count on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Landscape {
    /// Only stochastic steps will do.
    Rough,
    /// Variance reduction converges.
    Smooth,
    /// The engine converges by itself, with no step to choose.
    Convex,
}

/// What a full gradient found.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Exact {
    pub objective: f64,
    /// In the engine's own coordinates, which suit a stopping rule.
    pub norm: f64,
    pub reported_norm: f64,
}

/// The plan for one inner epoch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epoch {
    pub updates: u64,
    /// c = 1.
    pub variance_reduced: bool,
    /// Whether a full gradient follows it.
    pub checked: bool,
    pub step: f64,
    pub cycle: Option<Cycle>,
}

/// A run of epochs over which the step rises to its full length and then falls to zero.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Cycle {
    pub updates: u64,
    /// The updates that earlier epochs made.
    pub done: u64,
}

impl Epoch {
    pub fn constant(updates: u64, variance_reduced: bool, step: f64) -> Self {
        Self {
            updates,
            variance_reduced,
            checked: variance_reduced,
            step,
            cycle: None,
        }
    }

    /// The step of the epoch's `update`-th update.
    pub fn step_at(&self, update: u64) -> f64 {
        self.step_rising(RISE, update)
    }

    /// The same, if the step rises over another share of the cycle.
    pub fn step_rising(&self, rise: f64, update: u64) -> f64 {
        let Some(cycle) = self.cycle else {
            return self.step;
        };
        let progress = ((cycle.done + update) as f64 + 0.5) / cycle.updates as f64;
        self.step * (progress / rise).min((1.0 - progress) / (1.0 - rise))
    }
}

/// Where an epoch stands in its fit, which fixes all its random draws.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub updates_before: u64,
    pub noise: Key,
}

/// Sums over the updates of an epoch.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub updates: u64,
    /// Of the batches' objectives, each at the point where its gradient was taken.
    pub objective: f64,
    pub delay: f64,
    pub max_delay: u64,
}

impl Tally {
    pub fn count(&mut self, objective: f64, delay: u64) {
        *self = self.merge(Self {
            updates: 1,
            objective,
            delay: delay as f64,
            max_delay: delay,
        });
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            updates: self.updates + other.updates,
            objective: self.objective + other.objective,
            delay: self.delay + other.delay,
            max_delay: self.max_delay.max(other.max_delay),
        }
    }

    /// One of the sums as a mean.
    pub fn mean(&self, sum: f64) -> f64 {
        sum / self.updates.max(1) as f64
    }
}
