//! The five named solvers: one constant step.

use super::{DEFAULT_TOL, Next, Origin, Standing, Verdict, diverged};
use crate::Result;
use crate::parallel::Access;
use crate::solver::engine::{Epoch, Tally};
use crate::solver::report::{LipschitzSource, StopReason, TheoryUsed};
use crate::solver::{Setup, Step};
use crate::theory::Assumptions;

/// Passes without a gain after which a solver with no full gradient stops, if it has a `tol`.
const PATIENCE: f64 = 10.0;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(in crate::solver) struct Textbook {
    origin: Origin,
    step: f64,
    epoch_length: u64,
    /// Updates with c = 0 that are still to come.
    stochastic_left: u64,
    updates_left: u64,
    /// The gradient norm at the first snapshot.
    first_norm: Option<f64>,
    /// The lowest validation loss or objective, and the updates since it last fell by enough.
    #[serde(default)]
    best: Option<(f64, u64)>,
}

impl Textbook {
    pub fn new(setup: &Setup, origin: Origin) -> Result<Self> {
        let options = &setup.options;
        let stochastic_left = match options.solver.is_variance_reduced() {
            true => setup.updates_in(options.warm_passes.unwrap_or(0.0)),
            false => u64::MAX,
        };
        let (step, epoch_length) = match options.step {
            Step::Measured => (
                origin.curvature.cautious_step(setup.workers),
                setup.epoch_length(),
            ),
            Step::Fixed(step) => (step, setup.epoch_length()),
            Step::Theory { lipschitz } => {
                let used = theory(setup, &origin, lipschitz)?;
                let given = options.epoch_length.map(|_| setup.epoch_length());
                (
                    used.guarantee.step,
                    given.unwrap_or(used.guarantee.epoch_length),
                )
            }
        };
        Ok(Self {
            origin,
            step,
            epoch_length,
            stochastic_left,
            updates_left: 0,
            first_norm: None,
            best: None,
        })
    }

    pub fn first_step(&self) -> f64 {
        self.step
    }

    pub fn theory(&self, setup: &Setup) -> Option<TheoryUsed> {
        let Step::Theory { lipschitz } = setup.options.step else {
            return None;
        };
        theory(setup, &self.origin, lipschitz).ok()
    }

    pub fn plan(&mut self, setup: &Setup, now: &Standing, passes_left: f64) -> Next {
        let variance_reduced = self.stochastic_left == 0;
        let needs_snapshot = variance_reduced && now.exact.is_none();
        if let Some(exact) = now.exact {
            let tol = setup.options.tol.unwrap_or(DEFAULT_TOL);
            let goal = tol * *self.first_norm.get_or_insert(exact.norm);
            if tol > 0.0 && exact.norm <= goal {
                return Next::Stop(StopReason::Converged);
            }
        }
        if self
            .best
            .is_some_and(|(_, idle)| idle >= setup.updates_in(PATIENCE))
        {
            return Next::Stop(match now.validation {
                Some(_) => StopReason::EarlyStopping,
                None => StopReason::Plateau,
            });
        }
        self.updates_left = setup.updates_in(passes_left - f64::from(needs_snapshot));
        if self.updates_left == 0 {
            return Next::Stop(StopReason::PassLimit);
        }
        if needs_snapshot {
            return Next::Snapshot;
        }
        let mut updates = self.epoch_length.min(self.updates_left);
        if !variance_reduced {
            updates = updates.min(self.stochastic_left);
            self.stochastic_left -= updates;
        }
        Next::Run(Epoch::constant(updates, variance_reduced, self.step))
    }

    pub fn judge(
        &mut self,
        setup: &Setup,
        epoch: &Epoch,
        tally: &Tally,
        after: &Standing,
    ) -> Result<Verdict> {
        // Bounded activations keep a diverging fit finite; it just ends worse than it began.
        let snapshot = if epoch.variance_reduced {
            setup.updates_in(1.0)
        } else {
            0
        };
        let is_last = self.updates_left <= epoch.updates + snapshot + 1;
        let (exploded, worse) = (
            self.origin.exploded(tally, after),
            self.origin.rise(after) > 0.25,
        );
        // A measured step can be too long for what the measurement did not see, which is not the
        // caller's fault.
        if (exploded || worse) && setup.options.step == Step::Measured && !is_last {
            self.step /= 4.0;
            return Ok(Verdict::Undo);
        }
        if exploded || (is_last && worse) {
            return Err(diverged(epoch.step));
        }
        Ok(match setup.options.tol {
            Some(tol) if tol > 0.0 && !setup.options.solver.is_variance_reduced() => {
                self.note_gain(tol, epoch, after)
            }
            _ => Verdict::Keep,
        })
    }

    /// A gain counts if it is `tol` times all the progress so far.
    fn note_gain(&mut self, tol: f64, epoch: &Epoch, after: &Standing) -> Verdict {
        let (first, score) = (self.origin.standing.score(), after.score());
        let (best, idle) = self.best.unwrap_or((f64::INFINITY, 0));
        let has_gained = best - score > tol * (first - score).abs();
        let idle = if has_gained { 0 } else { idle + epoch.updates };
        self.best = Some((best.min(score), idle));
        match score < best && after.validation.is_some() {
            true => Verdict::Best,
            false => Verdict::Keep,
        }
    }

    pub fn prefers_best(&self, now: &Standing) -> bool {
        now.validation.is_some() && self.best.is_some_and(|(best, _)| best < now.score())
    }
}

fn theory(setup: &Setup, origin: &Origin, given: Option<f64>) -> Result<TheoryUsed> {
    let (lipschitz, lipschitz_source) = match (given, origin.lipschitz) {
        (Some(given), _) => (given, LipschitzSource::Given),
        (None, Some(known)) => (known, LipschitzSource::Known),
        (None, None) => (origin.curvature.batch, LipschitzSource::Estimated),
    };
    // A torn read can miss part of one more update.
    let delay = setup.workers - usize::from(setup.access != Access::LockStep { torn: true });
    let assumptions = Assumptions::new(setup.terms as u64, delay as u64, lipschitz);
    Ok(TheoryUsed {
        assumptions,
        lipschitz_source,
        guarantee: assumptions.guarantee()?,
    })
}
