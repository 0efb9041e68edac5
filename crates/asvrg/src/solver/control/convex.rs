//! `auto` for an engine that needs no step control: run, check the optimality, and run again.

use super::{DEFAULT_TOL, Next, Origin, Standing, Verdict};
use crate::solver::engine::{Epoch, Tally};
use crate::solver::report::StopReason;
use crate::solver::setup::Setup;

/// The fewest passes between checks.
const LEAST_PASSES: f64 = 6.0;
/// Checks without a new low that show rounding error has the last word.
const PATIENCE: u32 = 6;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(in crate::solver) struct Convex {
    origin: Origin,
    step: f64,
    updates: u64,
    /// The lowest objective and optimality measure so far.
    lowest: f64,
    lowest_norm: f64,
    /// What the last epoch changed the objective by.
    change: f64,
    idle_checks: u32,
    rises: u32,
    /// The updates that the last epoch left unmade, having nothing more to gain.
    unmade: u64,
}

impl Convex {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            step: 1.0,
            updates: 0,
            lowest: f64::INFINITY,
            lowest_norm: f64::INFINITY,
            change: f64::INFINITY,
            idle_checks: 0,
            rises: 0,
            unmade: 0,
        }
    }

    pub fn plan(&mut self, setup: &Setup, now: &Standing, passes_left: f64) -> Next {
        let tol = setup.options.tol.unwrap_or(DEFAULT_TOL);
        if let Some(exact) = now.exact.filter(|_| tol > 0.0) {
            // The squared measure estimates the gap from each column's own curvature. Correlated
            // columns can hide a wider gap, which shows as an objective that still moves.
            let size = exact
                .objective
                .abs()
                .max(1e-6 * self.origin.untrained.abs());
            let rounding = 8.0 * self.origin.epsilon * size;
            // A short epoch shows less of what is left to gain than a long one.
            let still = (setup.passes_in(self.updates) / 400.0).clamp(0.02, 0.15);
            // And the longer a run has been flat, the less the default asks of the measure.
            let slack = setup
                .options
                .tol
                .map_or(1.0 + setup.passes_in(self.updates) / 20.0, |_| 1.0);
            if exact.norm <= slack * tol * size.sqrt()
                && self.change <= (still * tol * size).max(rounding)
            {
                return Next::Stop(StopReason::Converged);
            }
            if self.idle_checks >= PATIENCE {
                return Next::Stop(StopReason::Plateau);
            }
        }
        if tol == 0.0 && self.unmade > 0 {
            return Next::Stop(StopReason::Converged);
        }
        // A check costs a pass, so checks grow rarer as the fit grows longer.
        let checked = tol > 0.0 && passes_left >= 3.0;
        let room = setup.updates_in(passes_left - f64::from(checked));
        let passes = (setup.passes_in(self.updates) / 4.0)
            .floor()
            .max(LEAST_PASSES);
        let length = setup
            .options
            .epoch_length
            .map_or(setup.updates_in(passes), |updates| updates as u64);
        let updates = if room < length + setup.updates_in(2.0) {
            room
        } else {
            length
        };
        match updates {
            0 => Next::Stop(StopReason::PassLimit),
            _ => Next::Run(Epoch {
                checked,
                ..Epoch::constant(updates, true, self.step)
            }),
        }
    }

    pub fn judge(&mut self, epoch: &Epoch, tally: &Tally, after: &Standing) -> Verdict {
        self.updates += tally.updates;
        self.unmade = epoch.updates.saturating_sub(tally.updates);
        // The weights swing widely at first, and the objective need not fall in every epoch.
        let settled = self.origin.untrained + 1e3 * self.origin.untrained.abs();
        if !(after.objective.is_finite() && after.sampled.is_finite())
            || (after.objective > settled && after.objective > self.lowest)
        {
            self.step /= 2.0;
            return Verdict::Undo;
        }
        let Some(exact) = after.exact else {
            self.lowest = f64::INFINITY;
            return Verdict::Keep;
        };
        self.change = match self.unmade {
            0 => (self.lowest - exact.objective).abs(),
            _ => 0.0,
        };
        let rounding = 4.0 * self.origin.epsilon * exact.objective.abs();
        let progressed =
            exact.objective < self.lowest - rounding || exact.norm < 0.9 * self.lowest_norm;
        self.idle_checks = if progressed { 0 } else { self.idle_checks + 1 };
        self.lowest_norm = self.lowest_norm.min(exact.norm);
        if exact.objective > self.lowest + rounding {
            // One rise is noise or momentum; two in a row are trouble.
            self.rises += u32::from(self.change > 1e3 * rounding);
            if self.rises >= 2 && self.step > 1e-6 {
                (self.step, self.idle_checks) = (self.step / 2.0, 0);
                return Verdict::ReturnToBest;
            }
            return Verdict::Keep;
        }
        (self.lowest, self.rises) = (exact.objective, 0);
        Verdict::Best
    }

    pub fn prefers_best(&self, now: &Standing) -> bool {
        self.lowest < now.objective
    }
}
