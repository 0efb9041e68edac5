//! The inner epoch: x ← x − γv with v = ∇f_B(x_read) − c·(∇f_B(x̃) − ∇f(x̃)), by all workers at once.

use super::{Anchor, DenseEngine};
use crate::Result;
use crate::kernel::add_scaled;
use crate::objective::{Batch, FiniteSum, Snapshot};
use crate::parallel::{Gate, SharedVector};
use crate::real::{Aligned, Real, zeros};
use crate::solver::engine::{Epoch, Place, Tally};
use crate::solver::sampling::Sampler;

/// A logical worker.
pub(super) struct Worker<T> {
    id: usize,
    /// x as it last read it.
    copy: Aligned<T>,
    /// The updates of this epoch that had landed by then.
    seen: u64,
}

impl<T: Real> Worker<T> {
    pub fn new(id: usize, dimension: usize) -> Self {
        Self {
            id,
            copy: zeros(dimension),
            seen: 0,
        }
    }
}

impl<F: FiniteSum> DenseEngine<'_, F> {
    pub(super) fn run_workers(
        &mut self,
        x: &mut [F::Real],
        epoch: &Epoch,
        place: Place,
    ) -> Result<Tally> {
        let (objective, anchor, balance) = (&*self.objective, &self.anchor, &self.balance);
        let (setup, team, cancel) = (self.setup, self.team, self.cancel);
        let (start, tilt) = (&*x, self.tilt);
        team.run(&mut self.desks, |_, desk| {
            for worker in &mut desk.workers {
                worker.copy.copy_from_slice(start);
                worker.seen = 0;
            }
        })?;

        let sampler = Sampler::new(setup, epoch, place);
        let gate = Gate::new(
            SharedVector::new(x),
            setup.access,
            setup.workers,
            place.noise,
        );
        let give_up = || cancel.is_set() || team.has_failed();
        let busy = self
            .desks
            .iter_mut()
            .filter(|desk| !desk.workers.is_empty());
        let results = team.run(busy, |_, desk| {
            let desk = &mut **desk;
            let (mut tally, mut energies) = (Tally::default(), balance.energies());
            'epoch: for round in 0.. {
                for worker in &mut desk.workers {
                    let update = gate.claim(worker.id, round);
                    if update >= epoch.updates || give_up() {
                        break 'epoch;
                    }
                    let batch = sampler.draw(update, 1, &mut desk.terms);
                    let (x, v, scratch) =
                        (&worker.copy[..], &mut desk.direction, &mut desk.scratch);
                    let value = if epoch.variance_reduced {
                        anchor.estimate(objective, x, batch, v, &mut desk.second_gradient, scratch)
                    } else if setup.is_auto() {
                        objective.rough_gradient(x, batch, v, scratch)
                    } else {
                        objective.gradient(x, batch, v, scratch)
                    };
                    if !tilt.is_empty() {
                        add_scaled(v, F::Real::of(1.0), tilt);
                    }
                    if epoch.cycle.is_some() {
                        let gradient = &mut desk.second_gradient;
                        gradient.resize(v.len(), F::Real::of(0.0));
                        gradient.copy_from_slice(v);
                        objective.precondition(v, scratch);
                        balance.apply(&mut energies, update, gradient, v);
                    } else if setup.is_preconditioned() {
                        objective.precondition(v, scratch);
                    }
                    let (who, factor) = ((worker.id, update), F::Real::of(-epoch.step_at(update)));
                    let Some(landed) = gate.exchange(who, factor, v, &mut worker.copy, give_up)
                    else {
                        break 'epoch;
                    };
                    tally.count(value, landed - worker.seen);
                    worker.seen = landed + 1;
                }
            }
            (tally, energies)
        })?;
        let (tallies, energies): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        self.balance
            .gather(&energies, tallies.iter().map(|tally| tally.updates).sum());
        Ok(tallies.into_iter().fold(Tally::default(), Tally::merge))
    }
}

impl<T: Real> Anchor<T> {
    /// Writes v = ∇f_B(x) − ∇f_B(x̃) + ∇f(x̃) and returns f_B(x).
    fn estimate<F: FiniteSum<Real = T>>(
        &self,
        objective: &F,
        x: &[T],
        batch: Batch,
        v: &mut [T],
        spare: &mut Aligned<T>,
        scratch: &mut F::Scratch,
    ) -> f64 {
        let snapshot = (!self.memo.is_empty()).then(|| Snapshot {
            x: &self.x,
            memo: &self.memo,
        });
        let remembered =
            snapshot.and_then(|at| objective.gradient_change(x, at, batch, v, scratch));
        let value = remembered.unwrap_or_else(|| {
            spare.resize(x.len(), T::zero());
            objective.gradient(&self.x, batch, spare, scratch);
            let value = objective.gradient(x, batch, v, scratch);
            add_scaled(v, -T::one(), spare);
            value
        });
        add_scaled(v, T::one(), &self.gradient);
        value
    }
}
