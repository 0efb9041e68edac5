//! The sparse gradient step (Mania et al. 2015; Pedregosa et al. 2017).
//!
//! The full gradient and the penalty are dense, so each row applies them only on its own columns,
//! scaled by dⱼ = n / (rows using j). That keeps the step unbiased and its cost at O(non-zeros):
//! xⱼ ← prox(xⱼ − γmⱼ·(∇ⱼfᵢ(x) − c·(∇ⱼfᵢ(x̃) − dⱼgⱼ))), with mⱼ = 1 in the textbook solvers.

use super::Penalty;
use super::crew::{Crew, Shares};
use super::step::Column;
use super::sum::{Head, Scratch, SparseSum};
use super::sweep::mean_loss;
use super::table::Pooled;
use crate::Result;
use crate::data::{Design, Terms};
use crate::kernel::{add_scaled, dot, norm};
use crate::objective::Batch;
use crate::parallel::Team;
use crate::random::{Key, Stream};
use crate::real::{Aligned, Real, aligned, zeros};
use crate::solver::curvature::Curvature;
use crate::solver::engine::{Engine, Epoch, Exact, Landscape, Place, RISE, Tally};
use crate::solver::monitor::Cancel;
use crate::solver::sampling::Sampler;
use crate::solver::setup::Setup;

type T = f32;

/// `auto`'s diagonal preconditioner: a column used by c terms gets mⱼ = 1/√(1 + c/`settled`) over
/// its mean square there, so that popular columns, which get many updates, get quiet ones.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub settled: f64,
    /// The tail's m, over that of a column which every term uses.
    pub tail: f64,
    /// The share of the longest stable step to take.
    pub boldness: f64,
    /// The share of a cycle over which the step rises.
    pub rise: f64,
}

pub(crate) struct PrimalEngine<'a, H: Head<T>> {
    sum: &'a SparseSum<'a, T, H>,
    validation: Option<(&'a Design<'a>, &'a Terms, &'a H)>,
    setup: &'a Setup,
    team: &'a Team,
    cancel: Cancel<'a>,
    /// Each thread's scratch for x and for the snapshot.
    crew: Crew<'a, T, [Scratch<T, H::Scratch>; 2]>,
    columns: Vec<Column>,
    tail_pace: T,
    boldness: f64,
    rise: f64,
    /// The head's curvature, by its pooled sums.
    stiffness: f64,
    sample: Vec<usize>,
    /// The snapshot, and the gradient of the mean loss that was last taken.
    anchor: Aligned<T>,
    gradient: Vec<T>,
}

impl<'a, H: Head<T>> PrimalEngine<'a, H> {
    pub fn new(
        sum: &'a SparseSum<'a, T, H>,
        validation: Option<(&'a Design<'a>, &'a Terms, &'a H)>,
        pace: Option<Pace>,
        setup: &'a Setup,
        team: &'a Team,
        cancel: Cancel<'a>,
    ) -> Self {
        let n = setup.terms as f64;
        let quiet =
            |count: f64| pace.map_or(1.0, |pace| (1.0 + count / pace.settled).sqrt().recip());
        let columns = sum
            .usage
            .iter()
            .zip(&sum.penalty.units)
            .map(|(usage, &unit)| {
                let count = f64::from(usage.count.max(1));
                let size = if pace.is_some() {
                    f64::from(usage.size()).powi(2)
                } else {
                    1.0
                };
                Column {
                    pace: (quiet(count) / size) as T,
                    rarity: (n / count) as T,
                    unit,
                    burden: (quiet(count) / size * n / count * unit.wide().powi(2)) as T,
                }
            });
        let crew = Crew::new(setup, team, cancel, sum.shape(), sum.head.width(), || {
            [(); 2].map(|()| Scratch::new(sum.head))
        });
        Self {
            sum,
            validation,
            setup,
            team,
            cancel,
            crew: if pace.is_some() {
                crew.in_short_chunks(sum.design.columns)
            } else {
                crew
            },
            columns: columns.collect(),
            tail_pace: (quiet(n) * pace.map_or(1.0, |pace| pace.tail)) as T
                * sum.head.tail_freedom(),
            boldness: pace.map_or(1.0, |pace| pace.boldness),
            rise: pace.map_or(RISE, |pace| pace.rise),
            stiffness: 1.0,
            sample: setup.key.stream(Stream::Curvature).sample(512, setup.terms),
            anchor: zeros(0),
            gradient: Vec::new(),
        }
    }

    /// One serial proximal step along the last full gradient. Averaging the workers' changes
    /// leaves tiny weights where this gives exact zeros.
    pub fn polish(&self, x: &mut [T], step: T) {
        let (penalty, width) = (&self.sum.penalty, self.sum.head.width());
        let records = x
            .chunks_exact_mut(width)
            .zip(self.gradient.chunks_exact(width));
        for ((lanes, gradient), &unit) in records.zip(&penalty.units) {
            for ((w, g), l2) in lanes.iter_mut().zip(gradient).zip(&penalty.l2) {
                *w = penalty.shrink(*w - step * g, step * penalty.l1 * unit)
                    / (1.0 + step * l2 * unit * unit);
            }
        }
    }

    /// Makes x the snapshot, with a `gradient` of the mean loss that was found elsewhere.
    pub fn set_snapshot(&mut self, x: &[T], gradient: Vec<T>) {
        (self.anchor, self.gradient) = (aligned(x), gradient);
    }

    /// 1/crowd for each entry of `settling`, and then for the tail.
    fn shares(&self, x: &[T], step: T) -> Vec<T> {
        if self.setup.workers == 1 {
            return Vec::new();
        }
        let (crowd, margin) = (self.crew.crowd(None), (self.setup.workers - 1) as f64);
        let settling = self.settling(x, step, margin).into_iter().chain([T::MAX]);
        settling.map(|settling| 1.0 / crowd(settling)).collect()
    }

    /// For each column, the share of its own error that a term removes on average at this `step`.
    /// Factors have their own before it, with a `margin`, since the loss bends along one only as
    /// much as the factors that it is paired with are large.
    pub fn settling(&self, x: &[T], step: T, margin: f64) -> Vec<T> {
        let sum = self.sum;
        let bends = match sum.head.factors().lanes() {
            0 => vec![self.stiffness],
            lanes => {
                let mut pooled = Pooled::new(sum.head.width(), sum.head.factors());
                pooled.fill(sum.rows(), x, &self.sample[..self.sample.len().min(128)]);
                let records = pooled.sums.chunks_exact(sum.head.width());
                let count = (records.len() * lanes) as f64;
                let squares: f64 = records
                    .map(|sums| dot(&sums[..lanes], &sums[..lanes]))
                    .sum();
                // The stiffest direction may lie across the lanes, and more workers need more margin.
                let size = (squares / count).max(0.02) * margin;
                vec![self.stiffness * size.min(1.0), self.stiffness]
            }
        };
        let most_l2 = sum.penalty.l2.iter().copied().fold(0.0, T::max);
        let mut settling = Vec::with_capacity(self.columns.len() * bends.len() + 1);
        for (j, &Column { pace, unit, .. }) in self.columns.iter().enumerate() {
            for bend in &bends {
                let curvature = (bend * sum.mean_square(j)) as T + most_l2 * unit * unit;
                settling.push(step * pace * curvature);
            }
        }
        settling
    }

    /// The head's curvature by its pooled sums, from a difference of derivatives along them.
    fn measure_head(&self, x: &[T]) -> (f64, f64) {
        let (sum, batch) = (
            self.sum,
            Batch {
                terms: &self.sample,
                noise: 0,
            },
        );
        let (table, tail) = x.split_at(sum.lens().0);
        let mut scratch = Scratch::new(sum.head);
        let mut slopes_at = |shift: Option<(T, &[T])>| {
            scratch.pooled.fill(sum.rows(), table, batch.terms);
            if let Some((factor, direction)) = shift {
                add_scaled(&mut scratch.pooled.sums, factor, direction);
            }
            scratch.pooled.tail_gradient.resize(tail.len(), 0.0);
            sum.head.differentiate(
                tail,
                sum.terms,
                batch,
                &mut scratch.pooled,
                &mut scratch.head,
            );
            aligned(&scratch.pooled.sums)
        };
        let here = slopes_at(None);
        let energy = norm(&here).powi(2) / batch.terms.len() as f64;
        // Half a unit for each term: about what a step moves it.
        let span = 0.5 / energy.sqrt();
        let mut there = slopes_at(Some((-span as T, &here)));
        add_scaled(&mut there, -1.0, &here);
        let stiffness = (dot(&there, &here) / dot(&here, &here) / span).abs();
        (
            if stiffness.is_normal() {
                stiffness
            } else {
                1.0
            }
            .max(sum.head.typical_curvature()),
            energy,
        )
    }
}

/// All that an update reads.
struct Rule<'a, H> {
    sum: &'a SparseSum<'a, T, H>,
    columns: &'a [Column],
    tail_pace: T,
    /// The snapshot and its gradient, if c = 1.
    anchor: Option<(&'a [T], &'a [T])>,
}

impl<H: Head<T>> Rule<'_, H> {
    /// One update. Returns the batch's mean loss.
    fn update(
        &self,
        x: &mut [T],
        batch: Batch,
        step: T,
        [now, then]: &mut [Scratch<T, H::Scratch>; 2],
    ) -> f64 {
        let Self { sum, anchor, .. } = *self;
        let (penalty, size) = (&sum.penalty, batch.terms.len() as T);
        let loss = now.differentiate(sum.rows(), sum.head, x, batch);
        if let Some((old, _)) = anchor {
            then.differentiate(sum.rows(), sum.head, old, batch);
        }
        let (correction, step) = (
            anchor.map(|(old, full)| (old, &then.pooled, full)),
            step / size,
        );
        now.pooled.descend(
            sum.rows(),
            x,
            (batch.terms, step),
            (self.columns, penalty),
            correction,
        );

        let (table, step) = (sum.lens().0, step * self.tail_pace);
        let slopes = &mut now.pooled.tail_gradient;
        if let Some((_, full)) = anchor {
            let corrections = then.pooled.tail_gradient.iter().zip(&full[table..]);
            slopes
                .iter_mut()
                .zip(corrections)
                .for_each(|(v, (old, full))| *v += size * full - old);
        }
        for ((w, v), l2) in x[table..].iter_mut().zip(slopes.iter()).zip(&penalty.tail) {
            *w = Penalty::shrink_tail(*w - step * v, step * size * penalty.tail_l1)
                / (1.0 + step * size * l2);
        }
        loss / f64::from(size)
    }
}

impl<H: Head<T>> Engine<T> for PrimalEngine<'_, H> {
    fn landscape(&self) -> Landscape {
        // A factor model is smooth, but what it needs is to stop early, not to converge.
        Landscape::Rough
    }

    fn lipschitz(&self) -> Option<f64> {
        self.sum.lipschitz()
    }

    fn needs_curvature(&self) -> bool {
        true
    }

    fn reported_scale(&self) -> f64 {
        self.sum.reported_scale
    }

    fn curvature(&mut self, x: &[T]) -> Result<Curvature> {
        let (stiffness, energy) = self.measure_head(x);
        self.stiffness = stiffness;
        // A row's update moves its own pooled sums by Σ mⱼa², and another row's by the part of
        // that which they share. The crowds take care of the delay.
        let loads = self.columns.iter().enumerate().map(|(j, column)| {
            (
                column.pace.wide() * self.sum.mean_square(j),
                column.rarity.wide(),
            )
        });
        let tail = self.tail_pace.wide();
        let (own, shared) = loads.fold((tail, tail), |(own, shared), (load, rarity)| {
            (own + load, shared + load / rarity)
        });
        let own = if self.setup.is_auto() {
            own
        } else {
            own.max(self.sum.longest_row() + tail)
        };
        let size = self.setup.batch as f64;
        let batch = stiffness * (own + (size - 1.0) * shared) / size / self.boldness;
        Ok(Curvature {
            batch,
            whole: 0.0,
            energy: energy * own / size,
            gradient_norm: energy.sqrt(),
        })
    }

    fn sampled_objective(&mut self, x: &[T]) -> Result<f64> {
        mean_loss(
            self.sum.rows(),
            self.sum.head,
            x,
            Some(&self.sample),
            self.team,
            Cancel::default(),
        )
    }

    fn validation_loss(&mut self, x: &[T]) -> Result<Option<f64>> {
        let loss = |(design, terms, head)| {
            mean_loss((design, terms), head, x, None, self.team, self.cancel)
        };
        self.validation.map(loss).transpose()
    }

    fn full_gradient(&mut self, x: &[T], noise: Key, anchor: bool) -> Result<Exact> {
        let (exact, gradient) = self.sum.sweep(
            x,
            noise.0,
            self.stiffness,
            self.team,
            self.cancel.for_sweep(anchor),
        )?;
        self.gradient = gradient.into_iter().map(T::of).collect();
        if anchor {
            self.anchor = aligned(x);
        }
        Ok(exact)
    }

    fn inner_epoch(&mut self, x: &mut [T], epoch: &Epoch, place: Place) -> Result<Tally> {
        let (sum, size) = (self.sum, self.setup.batch);
        let anchor = epoch
            .variance_reduced
            .then_some((&self.anchor[..], &self.gradient[..]));
        let rule = Rule {
            sum,
            columns: &self.columns,
            tail_pace: self.tail_pace,
            anchor,
        };
        let per_term = epoch.step_at(epoch.updates / 2) / size as f64;
        let shares = self.shares(x, per_term as T);
        let shares = Shares {
            values: &shares,
            width: sum.head.width(),
            factors: sum.head.factors().lanes(),
        };

        let (ahead, rise) = (self.crew.lead().max(size), self.rise);
        let sampler = Sampler::new(self.setup, epoch, place).in_runs(sum.shape().1);
        // Very short rows come in runs, and share their cache lines.
        let stride = ((8.0 / sum.shape().1) as usize).clamp(1, sampler.run());
        let mut tally = self.crew.run(
            x,
            shares,
            (&sampler, epoch.updates),
            |copy, drawn, first, scratch| {
                let (step, mut loss) = (epoch.step_rising(rise, first) as T, 0.0);
                for (terms, i) in drawn.terms.chunks(size).zip((0..).step_by(size)) {
                    for i in (i..i + size).step_by(stride) {
                        sum.look_ahead(drawn.terms, i, ahead).load_from(0);
                    }
                    loss += rule.update(copy, Batch { terms, ..drawn }, step, scratch);
                }
                loss
            },
        )?;
        tally.objective += tally.updates as f64 * sum.penalty.value(x);
        Ok(tally)
    }

    fn save(&self) -> Vec<f64> {
        vec![self.stiffness]
    }

    fn restore(&mut self, saved: &[f64]) -> Option<()> {
        self.stiffness = *saved.first()?;
        Some(())
    }
}
