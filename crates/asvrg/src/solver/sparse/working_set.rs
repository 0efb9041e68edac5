//! Newton's method on the few dense columns that an L1 penalty leaves in use.
//!
//! A full gradient shows which of the weights at zero most want to move. Their columns and those in
//! use are copied out and solved for alone, until no other column has anything to give.

use super::hessian::{cost_per_term, dense_cost};
use super::newton::{MOST_WEIGHTS, Newton, Point, sample_size};
use super::sum::Head;
use super::{Linear, Penalty, SparseSum};
use crate::data::{Design, Reader, Recoding};
use crate::parallel::Team;
use crate::real::Real;
use crate::solver::monitor::Cancel;
use crate::solver::setup::Setup;
use crate::{Matrix, Result};

/// A round adds as many columns as are in use, and at least these.
const LEAST_GROWTH: usize = 48;
/// The passes over the copied columns that a round may take.
const INNER_PASSES: u64 = 30;
/// A round's Hessian may cost as much as this many passes over all the columns.
const ROUND_COST: f64 = 3.0;

pub(super) struct WorkingSet<'a, T> {
    sum: &'a Linear<'a, T>,
    reader: &'a Reader<'a>,
    setup: &'a Setup,
}

/// How far the rounds got.
pub(super) enum Outcome {
    /// The passes that they took, fewer than allowed only if nothing is left to gain, and the
    /// objective.
    Advanced(u64, f64),
    /// Too many columns are in use. Some passes are left.
    Outgrown(u64),
}

impl<'a, T: Real> WorkingSet<'a, T> {
    /// One if the problem may gain from it.
    pub fn new(sum: &'a Linear<'a, T>, setup: &'a Setup) -> Option<Self> {
        let reader = sum.design.reader()?;
        let set = Self { sum, reader, setup };
        let suits = sum.penalty.l1 > T::zero()
            && setup.mapped_bytes.is_none()
            && setup.pass_limit >= 2.0
            && sample_size(sum).is_none()
            && (cost_per_term(sum).0 > 2.0 * ROUND_COST * set.pass_cost()
                || (sum.design.columns + 1) * sum.head.outputs > MOST_WEIGHTS);
        (suits && set.affords(LEAST_GROWTH)).then_some(set)
    }

    /// For each term, in the units of [`cost_per_term`].
    fn pass_cost(&self) -> f64 {
        100.0 + (self.sum.design.columns * self.sum.head.outputs) as f64
    }

    fn affords(&self, columns: usize) -> bool {
        let (all, outputs) = (self.sum.design.columns, self.sum.head.outputs);
        let is_small = self.reader.matrix().rows() * columns <= 1 << 23;
        columns <= all / if is_small { 2 } else { 8 }
            && (columns + 1) * outputs <= MOST_WEIGHTS
            && dense_cost(self.sum, columns) <= ROUND_COST * self.pass_cost()
    }

    /// Improves x with at most `passes` passes. `newton` remembers the last full gradient.
    pub fn advance(
        &self,
        newton: &mut Newton<T>,
        x: &mut [T],
        passes: u64,
        team: &Team,
        cancel: Cancel,
    ) -> Result<Outcome> {
        let sum = self.sum;
        let (mut used, mut solved_for, mut before) = (0, None, f64::INFINITY);
        loop {
            let (exact, gradient) = sum.sweep(x, 0, sum.head.typical_curvature(), team, cancel)?;
            used += 1;
            if used >= passes || cancel.is_set() {
                return Ok(Outcome::Advanced(passes, exact.objective));
            }
            let columns = self.choose(x, &gradient);
            let is_new = |j: &usize| {
                solved_for
                    .as_ref()
                    .is_none_or(|old: &Vec<_>| !old.contains(j))
            };
            // Only a solve can tell what a column has to give beside those in use.
            let gained = std::mem::replace(&mut before, exact.objective) - exact.objective;
            let is_settled = solved_for.is_some()
                && (!columns.iter().any(is_new) || newton.is_negligible(gained, exact.objective));
            newton.last = Some(Point {
                x: x.to_vec(),
                exact,
                gradient,
            });
            if is_settled {
                return Ok(Outcome::Advanced(used, exact.objective));
            }
            if !self.affords(columns.len()) {
                return Ok(Outcome::Outgrown(used));
            }
            let (solved, objective) = self.solve(&columns, x, team, cancel)?;
            (used, solved_for) = (used + 1, solved.then_some(columns));
            if used >= passes {
                return Ok(Outcome::Advanced(passes, objective));
            }
        }
    }

    /// The columns for the next round: those in use, and those that alone would gain the most.
    fn choose(&self, x: &[T], gradient: &[f64]) -> Vec<usize> {
        let (sum, width) = (self.sum, self.sum.head.width());
        let (mut columns, idle): (Vec<usize>, Vec<usize>) = (0..sum.design.columns)
            .partition(|j| x[j * width..][..width].iter().any(|w| !w.is_zero()));
        let gain = |j: usize| {
            let slope = |l| sum.penalty.least_slope(j, l, 0.0, gradient[j * width + l]);
            let squares: f64 = (0..width).map(|l| slope(l).powi(2)).sum();
            squares / (sum.head.typical_curvature() * sum.mean_square(j)).max(1e-200)
        };
        let mut gains: Vec<(f64, usize)> = idle.into_iter().map(|j| (gain(j), j)).collect();
        gains.retain(|entry| entry.0 > 0.0);
        gains.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        // So many cost about a fortieth of a pass to solve for.
        let cheap = self.pass_cost().sqrt() as usize;
        let mut growth = LEAST_GROWTH.max(cheap).max(columns.len()).min(gains.len());
        while growth > LEAST_GROWTH / 4 && !self.affords(columns.len() + growth) {
            growth /= 2;
        }
        columns.extend(gains[..growth].iter().map(|entry| entry.1));
        columns.sort_unstable();
        if columns.is_empty() {
            // The intercept still needs its solve.
            columns.push(0);
        }
        columns
    }

    /// Minimises over `columns`. Returns whether that finished, and the objective.
    fn solve(
        &self,
        columns: &[usize],
        x: &mut [T],
        team: &Team,
        cancel: Cancel,
    ) -> Result<(bool, f64)> {
        let (sum, width, rows) = (self.sum, self.sum.head.width(), self.reader.matrix().rows());
        let (mut values, share) = (
            vec![0.0; rows * columns.len()],
            rows.div_ceil(team.threads()),
        );
        team.run(values.chunks_mut(share * columns.len()), |part, values| {
            for (values, row) in values.chunks_exact_mut(columns.len()).zip(part * share..) {
                (values.iter_mut().zip(columns)).for_each(|(a, &j)| *a = self.reader.value(row, j));
            }
        })?;
        let copy = Matrix::new(&values, columns.len())?;
        let narrow = SparseSum {
            design: &Design::new(copy.into(), &Recoding::default()).with_zeros(true),
            usage: &columns.iter().map(|&j| sum.usage[j]).collect::<Vec<_>>(),
            penalty: Penalty {
                units: columns.iter().map(|&j| sum.penalty.units[j]).collect(),
                ..sum.penalty.clone()
            },
            ..*sum
        };
        let records = columns.iter().chain([&sum.design.columns]);
        let places = records.flat_map(|j| j * width..(j + 1) * width);
        let mut weights: Vec<T> = places.clone().map(|at| x[at]).collect();
        let mut newton = Newton::new(&narrow, self.setup);
        let (used, objective) =
            newton.advance(&narrow, &mut weights, INNER_PASSES, team, cancel)?;
        places.zip(weights).for_each(|(at, weight)| x[at] = weight);
        Ok((used < INNER_PASSES, objective))
    }
}
