//! Step control and stopping: what the next epoch is, and what to make of the last one.

mod annealing;
mod auto;
mod convex;
mod descent;
mod textbook;

use self::{auto::Auto, convex::Convex, textbook::Textbook};
use super::curvature::Curvature;
use super::engine::{Epoch, Exact, Landscape, Tally};
use super::report::{StopReason, TheoryUsed};
use super::setup::Setup;
use crate::{Error, Result};

/// `tol` when none is given.
pub(super) const DEFAULT_TOL: f64 = 1e-4;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) enum Control {
    Textbook(Textbook),
    Auto(Box<Auto>),
    Convex(Convex),
}

impl Control {
    pub fn new(setup: &Setup, origin: Origin) -> Result<Self> {
        Ok(match origin.landscape {
            _ if !setup.is_auto() => Self::Textbook(Textbook::new(setup, origin)?),
            Landscape::Convex => Self::Convex(Convex::new(origin)),
            Landscape::Smooth | Landscape::Rough => Self::Auto(Box::new(Auto::new(setup, origin))),
        })
    }

    /// The step that the fit begins with.
    pub fn first_step(&self) -> f64 {
        match self {
            Self::Textbook(control) => control.first_step(),
            Self::Auto(control) => control.first_step(),
            Self::Convex(_) => 1.0,
        }
    }

    pub fn theory(&self, setup: &Setup) -> Option<TheoryUsed> {
        if let Self::Textbook(control) = self {
            control.theory(setup)
        } else {
            None
        }
    }

    /// What to do with `passes_left`, given what is known of x.
    pub fn plan(&mut self, setup: &Setup, now: &Standing, passes_left: f64) -> Next {
        match self {
            Self::Textbook(control) => control.plan(setup, now, passes_left),
            Self::Auto(control) => control.plan(setup, now, passes_left),
            Self::Convex(control) => control.plan(setup, now, passes_left),
        }
    }

    /// Hands over the curvature that [`Next::Curvature`] asked for.
    pub fn take_curvature(&mut self, curvature: Curvature) {
        if let Self::Auto(control) = self {
            control.take_curvature(curvature);
        }
    }

    /// Judges the point that `epoch` led to.
    pub fn judge(
        &mut self,
        setup: &Setup,
        epoch: &Epoch,
        tally: &Tally,
        after: &Standing,
    ) -> Result<Verdict> {
        match self {
            Self::Textbook(control) => control.judge(setup, epoch, tally, after),
            Self::Auto(control) => control.judge(setup, epoch, tally, after),
            Self::Convex(control) => Ok(control.judge(epoch, tally, after)),
        }
    }

    /// Whether the fit should end on the point last marked as best rather than on `now`.
    pub fn prefers_best(&self, now: &Standing) -> bool {
        match self {
            Self::Textbook(control) => control.prefers_best(now),
            Self::Auto(control) => control.prefers_best(now),
            Self::Convex(control) => control.prefers_best(now),
        }
    }
}

pub(super) enum Next {
    /// Take the full gradient at x and make x the snapshot.
    Snapshot,
    /// Measure the curvature at x.
    Curvature,
    Run(Epoch),
    Stop(StopReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    /// Keep it, and remember it as the best point so far.
    Best,
    /// Go back to where the epoch began.
    Undo,
    /// Go back to the best point.
    ReturnToBest,
}

/// What is known of one point.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Standing {
    /// The objective, or its mean over the epoch that led here.
    pub objective: f64,
    /// The objective on the fixed sample.
    pub sampled: f64,
    pub validation: Option<f64>,
    /// Known while this point is the snapshot.
    pub exact: Option<Exact>,
}

impl Standing {
    /// What points are compared by.
    fn score(&self) -> f64 {
        self.validation.unwrap_or(self.objective)
    }
}

/// What is known before the first update.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Origin {
    pub standing: Standing,
    /// Whether an earlier stage led here.
    pub trained: bool,
    /// The sampled objective before any stage.
    pub untrained: f64,
    pub curvature: Curvature,
    pub landscape: Landscape,
    pub lipschitz: Option<f64>,
    /// The relative rounding error of the parameters' type.
    pub epsilon: f64,
}

impl Origin {
    /// The size of a change in the objective that matters: the objective itself or, should that
    /// be near zero, what one step can gain.
    fn scale(&self) -> f64 {
        let Curvature { batch, energy, .. } = self.curvature;
        let gain = energy / batch;
        self.untrained
            .abs()
            .max(if gain.is_finite() { gain } else { 0.0 })
    }

    /// How far the sampled objective stands above its start, in units of `scale`.
    fn rise(&self, after: &Standing) -> f64 {
        let rise = after.sampled - self.untrained;
        if rise <= 0.0 {
            0.0
        } else {
            rise / self.scale()
        }
    }

    /// Whether an epoch blew up, as opposed to merely disappointing. A network can blow up and
    /// settle again with all its units dead, which only the mean over the epoch shows.
    fn exploded(&self, tally: &Tally, after: &Standing) -> bool {
        let during = tally.mean(tally.objective) - self.untrained;
        let calm = self.rise(after) <= 10.0 && during <= 1e3 * self.scale();
        !(calm && after.objective.is_finite())
    }
}

/// The loop shortens the suggestion further if the curvature asks for it.
fn diverged(step: f64) -> Error {
    Error::Diverged {
        step,
        suggestion: step / 4.0,
    }
}
