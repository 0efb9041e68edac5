//! The objective of a model with one record for each column.
//!
//! x is a table of records and then a *tail* that every row uses. A row pools its columns' records,
//! and a [`Head`] turns the pooled record into a loss: that is a linear model, a factorization
//! machine, or a network whose first layer is the table.

use super::Penalty;
use super::table::{Factors, Pooled};
use crate::data::{Design, Responses, RowBuffer, Terms, Usage};
use crate::kernel::Upcoming;
use crate::objective::Batch;
use crate::parallel::share;
use crate::real::Real;

/// What follows the pooling.
pub(crate) trait Head<T>: Sync {
    type Scratch: Send;

    fn scratch(&self) -> Self::Scratch;

    fn responses(&self) -> &Responses<T>;

    /// The numbers in a record.
    fn width(&self) -> usize;

    /// The lanes that need their pooled squares too.
    fn factors(&self) -> Factors {
        Factors::default()
    }

    /// The second derivative of the loss by the pooled sums, roughly, over most of a fit.
    fn typical_curvature(&self) -> f64;

    /// A bound on it, if the model is linear and there is one.
    fn greatest_curvature(&self) -> Option<f64> {
        None
    }

    /// 1, or 0 if the tail must stay as it is.
    fn tail_freedom(&self) -> f32 {
        1.0
    }

    /// Returns the weighted sum of the losses of `terms`, and adds its gradient by the tail to
    /// `pooled.tail_gradient`. Replaces each term's sums by u and its squares by w such that the
    /// gradient by a record r that was pooled with the value a is a·u − a²·w·r.
    fn differentiate(
        &self,
        tail: &[T],
        terms: &Terms,
        batch: Batch,
        pooled: &mut Pooled<T>,
        scratch: &mut Self::Scratch,
    ) -> f64;
}

pub(crate) struct SparseSum<'a, T, H> {
    pub design: &'a Design<'a>,
    pub terms: &'a Terms,
    pub head: &'a H,
    pub usage: &'a [Usage],
    pub penalty: Penalty<T>,
    /// The factor from this objective to the user's.
    pub reported_scale: f64,
    /// For a column and a lane: the factors on its own gradient and on the tail's same lane that
    /// give the gradient by the user's parameter. The column after the last is the tail.
    pub reported_slope: &'a (dyn Fn(usize, usize) -> (f64, f64) + Sync),
}

/// One thread's memory.
pub(crate) struct Scratch<T, S> {
    pub(super) head: S,
    pub(super) pooled: Pooled<T>,
}

impl<T: Real, S> Scratch<T, S> {
    pub fn new(head: &impl Head<T, Scratch = S>) -> Self {
        Self {
            head: head.scratch(),
            pooled: Pooled::new(head.width(), head.factors()),
        }
    }

    /// Pools the batch at x and differentiates it. Returns the weighted sum of its losses.
    pub(super) fn differentiate(
        &mut self,
        rows: (&Design, &Terms),
        head: &impl Head<T, Scratch = S>,
        x: &[T],
        batch: Batch,
    ) -> f64 {
        let (table, tail) = x.split_at(rows.0.columns * head.width());
        self.pooled.fill(rows, table, batch.terms);
        self.pooled.tail_gradient.resize(tail.len(), T::zero());
        self.pooled.tail_gradient.fill(T::zero());
        head.differentiate(tail, rows.1, batch, &mut self.pooled, &mut self.head)
    }
}

impl<T: Real, H: Head<T>> SparseSum<'_, T, H> {
    pub fn rows(&self) -> (&Design<'_>, &Terms) {
        (self.design, self.terms)
    }

    /// The numbers in the table, and in all of x.
    pub fn lens(&self) -> (usize, usize) {
        let table = self.design.columns * self.head.width();
        (table, table + self.penalty.tail.len())
    }

    /// The columns, and the mean non-zeros of a row.
    pub fn shape(&self) -> (usize, f64) {
        (
            self.design.columns,
            Usage::row_len(self.usage, self.terms.len()),
        )
    }

    /// Calls `body` on the sum over about `count` of the terms, in runs that are evenly spread.
    pub fn with_sample<R>(&self, count: usize, body: impl FnOnce(&SparseSum<T, H>) -> R) -> R {
        let (n, run) = (self.terms.len(), (count / 512).clamp(1, 64));
        let runs = (0..count / run).map(|index| share(n, index, count / run).start);
        let terms: Vec<usize> = runs.flat_map(|first| first..first + run).collect();
        let kept = terms.len() as f32 / n as f32;
        let usage = self.usage.iter().map(|usage| Usage {
            count: (usage.count as f32 * kept).ceil() as u32,
            squares: usage.squares * kept,
        });
        body(&SparseSum {
            terms: &self.terms.select(&terms),
            usage: &usage.collect::<Vec<_>>(),
            penalty: self.penalty.clone(),
            ..*self
        })
    }

    /// Prepares for the terms that come `distance` and twice as many after the `i`-th. Returns the
    /// memory that the caller should start loading.
    #[inline(always)]
    pub fn look_ahead(&self, terms: &[usize], i: usize, distance: usize) -> Upcoming<'_> {
        let row_at = |i: usize| terms.get(i).map(|&term| self.terms.get(term).0);
        if let Some(row) = row_at(i + 2 * distance) {
            self.design.prefetch_place(row);
            self.head.responses().prefetch(row);
        }
        row_at(i + distance).map_or(Upcoming::default(), |row| self.design.upcoming(row))
    }

    /// The mean square of a column.
    #[inline(always)]
    pub fn mean_square(&self, column: usize) -> f64 {
        f64::from(self.usage[column].squares) / self.terms.len() as f64
    }

    /// The greatest weighted squared length of a row.
    pub fn longest_row(&self) -> f64 {
        let mut buffer = RowBuffer::default();
        let length = |(row, weight)| {
            weight
                * self
                    .design
                    .row(row, &mut buffer)
                    .iter()
                    .map(|(_, a)| f64::from(a).powi(2))
                    .sum::<f64>()
        };
        self.terms.iter().map(length).fold(0.0, f64::max)
    }

    /// A Lipschitz constant of every term's gradient, if there is one.
    pub fn lipschitz(&self) -> Option<f64> {
        let curvature = self
            .head
            .greatest_curvature()
            .filter(|_| !self.penalty.is_sharp())?;
        let heaviest = self.terms.iter().map(|term| term.1).fold(0.0, f64::max);
        Some(curvature * (self.longest_row() + heaviest) + self.penalty.l2[0].wide())
    }

    /// Writes the derivatives of each term's own loss by its first `lanes` pooled sums.
    pub fn slopes(&self, x: &[T], lanes: usize, slopes: &mut [T]) {
        let mut scratch = Scratch::new(self.head);
        for (term, slopes) in slopes.chunks_exact_mut(lanes).enumerate() {
            let batch = Batch {
                terms: &[term],
                noise: 0,
            };
            scratch.differentiate(self.rows(), self.head, x, batch);
            let weight = T::of(self.terms.get(term).1);
            slopes
                .iter_mut()
                .zip(scratch.pooled.sums.iter())
                .for_each(|(slope, &weighted)| *slope = weighted / weight);
        }
    }
}
