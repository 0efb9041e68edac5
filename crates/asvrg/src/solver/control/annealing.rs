//! `auto`'s first phase: stochastic steps (c = 0), in cycles that each anneal the step to zero.
//!
//! Far from a solution a full gradient buys nothing, and annealing removes the noise for free. A
//! cycle's end is a finished model, so cycles can be compared, and each is longer than the last
//! until one more stops paying. A small budget is simply one cycle.

use super::{Origin, Standing, Verdict};
use crate::solver::engine::{Cycle, Epoch, Tally};
use crate::solver::setup::Setup;

/// The first cycle has at least this many passes, and this many updates.
const FIRST_PASSES: f64 = 4.0;
const FIRST_UPDATES: u64 = 400;
/// Each cycle's length over that of the one before.
const GROWTH: f64 = 1.5;
/// Epochs undone in a row before the phase gives up.
const MAX_UNDONE: u32 = 8;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Annealing {
    origin: Origin,
    step: f64,
    cycle: Cycle,
    /// The length of the next cycle, if the budget does not change it.
    next_length: u64,
    /// The share of all progress so far that a cycle must gain to earn another.
    least_gain: f64,
    /// The lowest sampled objective so far.
    lowest: f64,
    /// The best score now, and when this cycle began.
    best: f64,
    best_before: f64,
    undone: u32,
    idle_cycles: u32,
}

impl Annealing {
    pub fn new(setup: &Setup, origin: Origin, step: f64, least_gain: f64) -> Self {
        let first = setup
            .updates_in(FIRST_PASSES)
            .max(FIRST_UPDATES)
            .max(40 * setup.workers as u64);
        Self {
            origin,
            step,
            cycle: Cycle {
                updates: 0,
                done: 0,
            },
            next_length: first,
            least_gain,
            lowest: origin.standing.sampled,
            best: if origin.trained {
                origin.standing.score()
            } else {
                f64::INFINITY
            },
            best_before: f64::INFINITY,
            undone: 0,
            idle_cycles: 0,
        }
    }

    /// Makes the next cycle `updates` long.
    pub fn set_length(&mut self, updates: u64) {
        self.next_length = updates;
    }

    pub fn is_between_cycles(&self) -> bool {
        self.cycle.done >= self.cycle.updates || self.undone >= MAX_UNDONE
    }

    pub fn has_begun(&self) -> bool {
        self.cycle.updates > 0
    }

    /// Whether more cycles have stopped paying.
    pub fn is_spent(&self) -> bool {
        self.idle_cycles >= 2 || self.undone >= MAX_UNDONE
    }

    /// Whether the best point beats `now`.
    pub fn prefers_best(&self, now: &Standing) -> bool {
        self.best < now.score()
    }

    /// The next epoch, of at most `updates_left` updates.
    pub fn epoch(&mut self, setup: &Setup, updates_left: u64) -> Epoch {
        if self.is_between_cycles() {
            // The last cycle that fits takes all that is left, so the budget never ends mid-cycle.
            let room_for_two = self.next_length as f64 * (1.0 + GROWTH) <= updates_left as f64;
            let updates = if room_for_two {
                self.next_length
            } else {
                updates_left
            };
            self.cycle = Cycle { updates, done: 0 };
            self.best_before = self.best;
        }
        // A time limit can shorten a cycle that is under way.
        self.cycle.updates = self.cycle.updates.min(self.cycle.done + updates_left);
        // Often enough to refresh the preconditioner and to lose little by a roll-back.
        let shortest = setup.shortest_epoch;
        let length = setup
            .updates_in(1.0)
            .min(self.cycle.updates / 16)
            .max(shortest);
        let left = self.cycle.updates - self.cycle.done;
        Epoch {
            cycle: Some(self.cycle),
            ..Epoch::constant(left / (left / length).max(1), false, self.step)
        }
    }

    pub fn judge(&mut self, tally: &Tally, after: &Standing) -> Verdict {
        self.cycle.done += tally.updates;
        // A new cycle's long step gives some progress back, but not half of it.
        let start = self.origin.untrained;
        let ceiling = (start + self.lowest) / 2.0 + 0.1 * self.origin.scale();
        if self.origin.exploded(tally, after) || after.sampled > ceiling {
            self.step /= 2.0;
            self.undone += 1;
            return Verdict::Undo;
        }
        self.undone = 0;
        self.lowest = self.lowest.min(after.sampled);

        // Within a cycle the objective is too noisy to choose by; a validation loss is exact.
        let cycle_over = self.is_between_cycles();
        let is_best = (cycle_over || after.validation.is_some()) && after.score() < self.best;
        if is_best {
            self.best = after.score();
        }
        if cycle_over {
            self.end_cycle();
        }
        match (is_best, cycle_over) {
            (true, _) => Verdict::Best,
            (false, true) => Verdict::ReturnToBest,
            (false, false) => Verdict::Keep,
        }
    }

    fn end_cycle(&mut self) {
        let progress = (self.origin.untrained - self.best).abs();
        if self.best_before - self.best > self.least_gain * progress {
            self.idle_cycles = 0;
            self.next_length = (self.cycle.updates as f64 * GROWTH) as u64;
        } else {
            // The step may be what holds it back: try once more, briefly, with a shorter one.
            self.idle_cycles += 1;
            self.step /= 4.0;
            self.next_length = (self.cycle.updates as f64 / GROWTH).ceil() as u64;
        }
    }
}
