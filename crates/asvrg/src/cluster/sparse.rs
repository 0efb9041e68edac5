//! Models with a record for each column: a shard's work on them, and how it is combined.
//!
//! A shard applies the gradient and the penalty of the whole fit, shared out over the terms that
//! use each column wherever they lie. So a column that one shard has to itself is solved there in
//! full, and one that it never sees is left alone.

use super::message::{Leg, Sums, Task, Window, misfit};
use super::shard::Prepared;
use super::stochastic::{Guide, Rhythm};
use crate::Result;
use crate::data::{Survey, Terms, Usage};
use crate::kernel::dot;
use crate::parallel::Team;
use crate::real::aligned;
use crate::solver::sparse::{Head, Pace, PrimalEngine, SparseSum, mean_loss};
use crate::solver::{Cancel, Engine, Exact, Workload};

/// `sum` is over the shard's terms, with the usage of all.
pub(crate) fn answer<H: Head<f32>>(
    shard: &Prepared,
    sum: SparseSum<f32, H>,
    pace: Pace,
    task: Task,
) -> Result<Sums> {
    match task {
        Task::Validate { x } => {
            let (held, team) = (&shard.held, shard.team(shard.held.len())?);
            let loss = mean_loss(
                (sum.design, held),
                sum.head,
                &x,
                None,
                &team,
                Cancel::default(),
            )?;
            Ok(Sums {
                terms: held.weight(),
                loss: loss * held.len() as f64,
                ..Sums::default()
            })
        }
        Task::Probe { x, window } => probe(shard, sum, &x, &window),
        Task::Train { x, leg } => train(shard, sum, pace, &x, leg),
        Task::Sweep { .. } => Err(misfit()),
    }
}

fn probe<H: Head<f32>>(
    shard: &Prepared,
    whole: SparseSum<f32, H>,
    x: &[f32],
    window: &Window,
) -> Result<Sums> {
    let terms = shard.window(window);
    let (team, n) = (shard.team(terms.len())?, terms.len() as f64);
    let (usage, all_usage) = (shard.usage(&terms, &team)?, whole.usage);
    let sum = SparseSum {
        terms: &terms,
        usage: &usage,
        ..whole
    };
    let (loss, gradient) = sum.mean_gradient(x, shard.key(window).0, &team, Cancel::default())?;
    let vector: Vec<f32> = gradient.iter().map(|g| (n * g) as f32).collect();
    Ok(Sums {
        terms: n,
        loss: n * loss,
        squares: squared_length(all_usage, sum.head.width(), &vector) / n,
        vector,
        columns: usage.iter().map(|usage| usage.count as f32).collect(),
        ..Sums::default()
    })
}

fn train<H: Head<f32>>(
    shard: &Prepared,
    whole: SparseSum<f32, H>,
    pace: Pace,
    start: &[f32],
    mut leg: Leg,
) -> Result<Sums> {
    let terms = shard.window(&leg.window);
    let (n, width, all_usage) = (terms.len(), whole.head.width(), whole.usage);
    let usage = shard.usage(&terms, &shard.team(n)?)?;
    let mut sum = SparseSum {
        terms: &terms,
        usage: &usage,
        ..whole
    };
    let share = n as f64 / shard.all_terms as f64;

    let (penalty, mut gradients) = (&mut sum.penalty, leg.gradient.chunks_exact_mut(width));
    for (j, (own, all)) in usage.iter().zip(all_usage).enumerate() {
        // How much more often the column is used here than in the whole.
        let excess = (f64::from(own.count) / f64::from(all.count.max(1)) / share) as f32;
        let old = penalty.units[j];
        let new = old
            * if penalty.l1 > 0.0 {
                excess
            } else {
                excess.sqrt()
            };
        penalty.units[j] = new;
        // One unit cannot scale both penalties, so the gradient makes up for the ridge.
        let missed = if penalty.l1 > 0.0 {
            excess * old * old - new * new
        } else {
            0.0
        };
        let lanes = gradients
            .next()
            .into_iter()
            .flatten()
            .zip(&start[j * width..]);
        for ((g, w), l2) in lanes.zip(&penalty.l2) {
            *g = *g * (own.count as f32 / n as f32) + missed * l2 * w;
        }
    }

    let (columns, row_len) = sum.shape();
    let workload = Workload::Sparse {
        entries: (row_len * n as f64) as usize,
        columns,
        width,
        batch: leg.batch,
        convex: false,
    };
    let (setup, mut epoch, place) = shard.plan_leg(&leg, n, workload)?;
    let (team, mut x) = (Team::new(setup.threads)?, aligned(start));
    let pace = Pace {
        settled: pace.settled * share,
        ..pace
    };
    let mut engine = PrimalEngine::new(&sum, None, Some(pace), &setup, &team, Cancel::default());
    epoch.step *= engine.curvature(&x)?.stable_step(setup.workers);
    epoch.variance_reduced = !leg.gradient.is_empty();
    if epoch.variance_reduced {
        engine.set_snapshot(&x, leg.gradient);
    }
    let mut tally = engine.inner_epoch(&mut x, &epoch, place)?;
    // The fit adds the penalty that holds for the whole.
    let loss = tally.mean(tally.objective) - sum.penalty.value(&x);
    tally.objective = 0.0;

    // A row's columns move together, and so faster than each would alone.
    let reach = (n as f64 * row_len.max(1.0).sqrt()) as f32;
    let per_term = (epoch.step_at(epoch.updates / 2) / setup.batch as f64) as f32;
    let mut settling = engine.settling(&x, reach * per_term, 1.0);
    for (settling, usage) in settling
        .chunks_exact_mut(1 + usize::from(sum.head.factors().lanes() > 0))
        .zip(usage.iter())
    {
        if usage.count == 0 {
            settling.fill(0.0);
        }
    }
    let mut vector: Vec<f32> = x.iter().zip(start).map(|(new, old)| new - old).collect();
    weigh(&mut vector, sum.head, (&settling, n as f64), |weight| {
        weight
    });
    Ok(Sums {
        terms: n as f64,
        loss: n as f64 * loss,
        vector,
        columns: settling,
        tally,
        ..Sums::default()
    })
}

/// Multiplies each entry of a change by `factor(weight)`. The tail's weight is the `terms`.
///
/// Steps that would each remove a small share of a column's error, t in all, remove 1 − e⁻ᵗ of it.
/// The weight of a column is the first over the second.
fn weigh<T>(
    change: &mut [f32],
    head: &impl Head<T>,
    (settling, terms): (&[f32], f64),
    factor: fn(f32) -> f32,
) {
    let factor_at = |t: f32| factor(if t > 1e-4 { t / -(-t).exp_m1() } else { 1.0 });
    let (width, factors) = (head.width(), head.factors().lanes());
    let settling = settling.chunks_exact(1 + usize::from(factors > 0));
    let (table, tail) = change.split_at_mut(change.len().min(settling.len() * width));
    for (record, settling) in table.chunks_exact_mut(width).zip(settling) {
        let (of_factors, others) = record.split_at_mut(factors);
        for (lanes, &t) in [others, of_factors].into_iter().zip(settling.iter().rev()) {
            let factor = factor_at(t);
            lanes.iter_mut().for_each(|lane| *lane *= factor);
        }
    }
    tail.iter_mut()
        .for_each(|entry| *entry *= factor(terms as f32));
}

/// The change in x if the shards had taken their turns one after another: the sum of their changes
/// for a rare column, and their weighted mean for one that each shard can settle alone.
pub(super) fn combine<T>(mut sums: Sums, head: &impl Head<T>) -> Vec<f32> {
    weigh(
        &mut sums.vector,
        head,
        (&sums.columns, sums.terms),
        f32::recip,
    );
    sums.vector
}

/// Divides each record by its own divisor, and what follows the records by `of_tail`.
pub(super) fn divide(
    mut values: Vec<f32>,
    width: usize,
    divisors: impl Iterator<Item = f32>,
    of_tail: f64,
) -> Vec<f32> {
    let divisors = divisors.flat_map(|divisor| std::iter::repeat_n(divisor, width));
    let pairs = values
        .iter_mut()
        .zip(divisors.chain(std::iter::repeat(of_tail as f32)));
    pairs.for_each(|(value, divisor)| *value /= divisor);
    values
}

/// Of a gradient, with each column in its own units.
fn squared_length(usage: &[Usage], width: usize, gradient: &[f32]) -> f64 {
    let sizes = usage.iter().map(Usage::size);
    let scaled = divide(gradient.to_vec(), width, sizes, 1.0);
    dot(&scaled, &scaled)
}

pub(crate) struct SparseGuide<'a, H> {
    sum: &'a SparseSum<'a, f32, H>,
    terms: Terms,
    team: &'a Team,
}

impl<'a, H> SparseGuide<'a, H> {
    /// `sum` has the size and the usage of all shards, but the rows of the sample, which has this
    /// `survey` and these `terms`.
    pub fn new(
        sum: &'a SparseSum<'a, f32, H>,
        (survey, terms): (&Survey, &Terms),
        team: &'a Team,
    ) -> Self {
        let terms = survey.evened(&survey.design, terms);
        Self { sum, terms, team }
    }
}

impl<H: Head<f32>> Guide for SparseGuide<'_, H> {
    fn reported_scale(&self) -> f64 {
        self.sum.reported_scale
    }

    fn sampled_objective(&mut self, x: &[f32]) -> Result<f64> {
        let rows = (self.sum.design, &self.terms);
        mean_loss(rows, self.sum.head, x, None, self.team, Cancel::default())
    }

    fn objective(&self, x: &[f32], loss: f64) -> f64 {
        loss + self.sum.penalty.value(x)
    }

    fn assess(&self, x: &[f32], loss: f64, gradient: &[f32]) -> Result<Exact> {
        let gradient: Vec<f64> = gradient.iter().map(|&g| g.into()).collect();
        let curvature = self.sum.head.typical_curvature();
        self.sum.assess(x, loss, &gradient, curvature, self.team)
    }

    fn squared_length(&self, gradient: &[f32]) -> f64 {
        squared_length(self.sum.usage, self.sum.head.width(), gradient)
    }

    /// Where all of a shard's errors have one sign, its factors grow without bound in a long leg.
    fn rhythm(&self, alike: bool, _: usize, (updates, batch): (f64, usize)) -> Rhythm {
        Rhythm::plain(if alike {
            32.0
        } else {
            (updates * batch as f64 / 8192.0).max(200.0)
        })
    }

    fn shared_gradient(&self, probe: Sums) -> Vec<f32> {
        let uses = probe.columns.iter().map(|uses| uses.max(1.0));
        divide(probe.vector, self.sum.head.width(), uses, probe.terms)
    }

    fn combine(&mut self, legs: Sums, _: f64) -> Result<Vec<f32>> {
        Ok(combine(legs, self.sum.head))
    }
}
