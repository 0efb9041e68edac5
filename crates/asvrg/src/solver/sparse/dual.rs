//! `auto` for linear models: variance reduction whose memory is always fresh.
//!
//! SVRG keeps each row's derivative αᵢ at the snapshot. Here a visit replaces it, and the weights
//! follow from all of them, w = prox(−Aᵀα/(nμ) + pull), so no full gradient is needed and each row
//! can take its own exact step: dual coordinate ascent (Shalev-Shwartz and Zhang 2013). The
//! [`Proximal`] term supplies μ where the penalty does not, and accelerates from pass to pass.
//! Where there are few weights, or few in a [`WorkingSet`], [`Newton`] takes over.

use std::iter::once;

use super::Linear;
use super::crew::{Crew, Shares};
use super::newton::Newton;
use super::proximal::{Proximal, State};
use super::steering::Signs;
use super::sum::Head;
use super::sweep::mean_loss;
use super::visit::{Rule, Scratch};
use super::working_set::{Outcome, WorkingSet};
use crate::Result;
use crate::data::{Design, Terms};
use crate::fm::FactorHead;
use crate::parallel::{SharedVector, Team};
use crate::random::{Key, Stream};
use crate::real::{Aligned, Real, zeros};
use crate::solver::curvature::Curvature;
use crate::solver::engine::{Engine, Epoch, Exact, Landscape, Place, Tally};
use crate::solver::monitor::Cancel;
use crate::solver::sampling::Sampler;
use crate::solver::setup::Setup;

pub(crate) struct DualEngine<'a, T: Real> {
    sum: &'a Linear<'a, T>,
    validation: Option<(&'a Design<'a>, &'a Terms, &'a FactorHead<T>)>,
    setup: &'a Setup,
    team: &'a Team,
    cancel: Cancel<'a>,
    crew: Crew<'a, T, Scratch<T>>,
    proximal: Proximal<'a, T>,
    newton: Newton<T>,
    /// Until it has been outgrown.
    working_set: Option<WorkingSet<'a, T>>,
    /// The weights before the penalty's threshold, which the workers update.
    unshrunk: Aligned<T>,
    sample: Vec<usize>,
}

impl<'a, T: Real> DualEngine<'a, T> {
    pub fn new(
        sum: &'a Linear<'a, T>,
        validation: Option<(&'a Design<'a>, &'a Terms, &'a FactorHead<T>)>,
        setup: &'a Setup,
        team: &'a Team,
        cancel: Cancel<'a>,
    ) -> Self {
        let scratch = || Scratch::new(sum.head.width());
        Self {
            sum,
            validation,
            setup,
            team,
            cancel,
            crew: Crew::new(setup, team, cancel, sum.shape(), sum.head.width(), scratch),
            proximal: Proximal::new(sum, setup.workers),
            newton: Newton::new(sum, setup),
            working_set: WorkingSet::new(sum, setup),
            unshrunk: zeros(sum.lens().1),
            sample: setup.key.stream(Stream::Curvature).sample(256, setup.terms),
        }
    }

    /// The vector that this engine works on, for a fit from `weights`, with which it begins. If
    /// `warm`, the derivatives are those at the weights, and otherwise zero.
    pub fn state(&self, weights: &[T], warm: bool) -> Result<Aligned<T>> {
        let (sum, outputs) = (self.sum, self.sum.head.outputs);
        let mut x = zeros(3 * weights.len() + self.setup.terms * outputs);
        let state = State::of(&mut x, weights.len());
        state.weights.copy_from_slice(weights);
        state.centre.copy_from_slice(weights);
        if warm {
            let (_, gradient) = sum.sweep(weights, 0, 1.0, self.team, Cancel::default())?;
            state
                .pull
                .iter_mut()
                .zip(gradient)
                .for_each(|(pull, g)| *pull = T::of(-g));
            sum.slopes(weights, outputs, state.slopes);
        }
        Ok(x)
    }

    fn weights<'x>(&self, x: &'x [T]) -> &'x [T] {
        &x[..self.unshrunk.len()]
    }
}

impl<T: Real> Engine<T> for DualEngine<'_, T> {
    fn landscape(&self) -> Landscape {
        Landscape::Convex
    }

    fn reported_scale(&self) -> f64 {
        self.sum.reported_scale
    }

    /// Every row takes its own exact step, so "step" 1 is the longest.
    fn curvature(&mut self, _: &[T]) -> Result<Curvature> {
        Ok(Curvature {
            batch: 1.0,
            whole: 0.0,
            energy: 0.0,
            gradient_norm: 0.0,
        })
    }

    fn sampled_objective(&mut self, x: &[T]) -> Result<f64> {
        mean_loss(
            self.sum.rows(),
            self.sum.head,
            self.weights(x),
            Some(&self.sample),
            self.team,
            Cancel::default(),
        )
    }

    fn validation_loss(&mut self, x: &[T]) -> Result<Option<f64>> {
        let loss = |(design, terms, head)| {
            mean_loss(
                (design, terms),
                head,
                self.weights(x),
                None,
                self.team,
                self.cancel,
            )
        };
        self.validation.map(loss).transpose()
    }

    fn full_gradient(&mut self, x: &[T], _: Key, anchor: bool) -> Result<Exact> {
        if let Some(exact) = self.newton.found_at(self.weights(x)) {
            return Ok(exact);
        }
        let curvature = self.sum.head.typical_curvature();
        Ok(self
            .sum
            .sweep(
                self.weights(x),
                0,
                curvature,
                self.team,
                self.cancel.for_sweep(anchor),
            )?
            .0)
    }

    fn inner_epoch(&mut self, x: &mut [T], epoch: &Epoch, place: Place) -> Result<Tally> {
        let (sum, n) = (self.sum, self.setup.terms as u64);
        let mut state = State::of(x, self.unshrunk.len());
        let (team, cancel, passes) = (self.team, self.cancel, (epoch.updates / n).max(1));
        let tally = |used: u64, objective: f64| {
            let updates = if used < passes {
                used * n
            } else {
                epoch.updates
            };
            Tally {
                updates,
                objective: objective * updates as f64,
                ..Tally::default()
            }
        };
        let mut early = 0;
        if let Some(set) = &self.working_set {
            match set.advance(&mut self.newton, state.weights, passes, team, cancel)? {
                Outcome::Advanced(used, objective) => return Ok(tally(used, objective)),
                Outcome::Outgrown(used) => (self.working_set, early) = (None, used),
            }
            state.centre.copy_from_slice(state.weights);
        }
        if (place.updates_before / n) as f64 >= self.newton.from_pass {
            let (x, first) = (state.weights, place.updates_before == 0);
            early += (self.newton).head_start(sum, x, (passes - early, first), team, cancel)?;
            let (used, objective) = self.newton.advance(sum, x, passes - early, team, cancel)?;
            return Ok(tally(early + used, objective));
        }
        let mut total = tally(early, 0.0);
        let (lead, row_len) = (self.crew.lead(), sum.shape().1);
        self.proximal.steering.heed(epoch.step);
        let last = loop {
            // A pass at a time, so that no two workers hold the same term.
            let place = Place {
                updates_before: place.updates_before + total.updates,
                ..place
            };
            let updates = (n - place.updates_before % n).min(epoch.updates - total.updates);
            let sampler = Sampler::new(self.setup, epoch, place).in_runs(row_len);
            let crowd = self
                .crew
                .crowd(Some(self.proximal.steering.caution(self.setup.workers)));
            self.proximal
                .open(&state, crowd, &mut self.unshrunk, self.team)?;
            let constants = &self.proximal.constants;
            let rule = Rule {
                sum,
                constants,
                slopes: SharedVector::new(state.slopes),
                lead,
            };
            let last = self.crew.run(
                &mut self.unshrunk,
                Shares {
                    values: &constants.shares,
                    width: sum.lens().0 / (constants.shares.len() - 1),
                    factors: 0,
                },
                (&sampler, updates),
                |v, drawn, _, scratch| rule.visit_all(v, drawn.terms, scratch),
            )?;
            let signs = self
                .crew
                .scratches()
                .map(|scratch| std::mem::take(&mut scratch.signs))
                .fold(Signs::default(), Signs::merge);
            total = total.merge(last);
            let more = total.updates < epoch.updates && !self.cancel.is_set();
            self.proximal
                .close(&mut state, &self.unshrunk, (signs, more), self.team)?;
            if !more {
                break last;
            }
        };
        // The full gradient that follows needs as much memory.
        self.crew.rest();
        let objective = last.mean(last.objective) + sum.penalty.value(state.weights);
        Ok(Tally {
            objective: objective * total.updates as f64,
            ..total
        })
    }

    fn save(&self) -> Vec<f64> {
        let saved = once(self.newton.damping).chain(self.proximal.steering.save());
        // One more entry marks a working set that is still in use.
        saved
            .chain(self.working_set.as_ref().map(|_| 1.0))
            .collect()
    }

    fn restore(&mut self, saved: &[f64]) -> Option<()> {
        self.newton.damping = *saved.first()?;
        let (steering, mark) = saved[1..].split_first_chunk()?;
        self.proximal.steering.restore(*steering);
        self.working_set.take_if(|_| mark.is_empty());
        Some(())
    }
}
