//! The objective of a model with one record for each column.
//!
//! x is a table of records and then a *tail* that every row uses. A row pools its columns' records,
//! and a [`Head`] turns the pooled record into a loss: that is a linear model, a factorization
//! machine, or a network whose first layer is the table.

use super::Penalty;
use super::table::{Factors, Pooled};
use crate::Result;
use crate::data::{Design, Responses, RowBuffer, Terms, Usage};
use crate::kernel::Upcoming;
use crate::objective::Batch;
use crate::parallel::{Team, share};
use crate::real::{Aligned, Real, zeros};
use crate::solver::engine::Exact;
use crate::solver::monitor::Cancel;

/// Terms evaluated at once in a sweep.
const CHUNK: usize = 64;
/// Terms whose gradient is summed in the parameters' precision before the sum moves to f64, unless
/// that move would cost more than they did.
const SHORT_SUM: usize = 4096;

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

/// The terms to evaluate at once. Dense rows for one output must stay in the first-level cache.
fn chunk_for(design: &Design, width: usize) -> usize {
    match design.reader() {
        // Whole groups for both of its kernels.
        Some(_) if width == 1 => (20 * (150 / design.columns)).clamp(10, 240),
        _ => CHUNK,
    }
}

/// The mean loss over `list`, or over all terms.
pub(crate) fn mean_loss<T: Real, H: Head<T>>(
    rows: (&Design, &Terms),
    head: &H,
    x: &[T],
    list: Option<&[usize]>,
    team: &Team,
    cancel: Cancel,
) -> Result<f64> {
    let n = list.map_or(rows.1.len(), <[usize]>::len);
    let sums = team.split(n, |part| {
        let (mut scratch, mut terms) = (Scratch::new(head), Vec::new());
        let chunk = chunk_for(rows.0, head.width());
        let starts = part.clone().step_by(chunk).take_while(|_| !cancel.is_set());
        starts.fold(0.0, |sum, start| {
            terms.clear();
            terms.extend(
                (start..part.end.min(start + chunk)).map(|i| list.map_or(i, |list| list[i])),
            );
            let batch = Batch {
                terms: &terms,
                noise: 0,
            };
            sum + scratch.differentiate(rows, head, x, batch)
        })
    })?;
    Ok(sums.iter().sum::<f64>() / n as f64)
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
        let (n, run) = (self.terms.len(), (count / 512).clamp(1, CHUNK));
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

    /// The objective at x, and the gradient of its mean loss alone. The norm is that of the least
    /// subgradient, with each entry in units of its own curvature if the head's is `curvature`.
    pub fn sweep(
        &self,
        x: &[T],
        noise: u64,
        curvature: f64,
        team: &Team,
        cancel: Cancel,
    ) -> Result<(Exact, Vec<f64>)> {
        let (loss, gradient) = self.mean_gradient(x, noise, team, cancel)?;
        Ok((self.assess(x, loss, &gradient, curvature, team)?, gradient))
    }

    /// The mean loss at x, and its gradient.
    pub fn mean_gradient(
        &self,
        x: &[T],
        noise: u64,
        team: &Team,
        cancel: Cancel,
    ) -> Result<(f64, Vec<f64>)> {
        let n = self.terms.len();
        let parts = team.split(n, |part| self.sum_gradients(x, part, noise, cancel))?;
        let loss = parts.iter().map(|part| part.loss).sum::<f64>() / n as f64;
        let (mut gradient, slice) = (vec![0.0; x.len()], x.len().div_ceil(team.threads()));
        for part in &parts {
            add_to(&mut gradient[self.lens().0..], &part.tail);
        }
        team.run(gradient.chunks_mut(slice), |index, gradient| {
            for Sums { earlier, last, .. } in &parts {
                add_to(gradient, earlier.get(index * slice..).unwrap_or_default());
                add_to(gradient, last.get(index * slice..).unwrap_or_default());
            }
            gradient.iter_mut().for_each(|g| *g /= n as f64);
        })?;
        Ok((loss, gradient))
    }

    /// What a sweep reports of x, where the mean `loss` has this `gradient`.
    pub fn assess(
        &self,
        x: &[T],
        loss: f64,
        gradient: &[f64],
        curvature: f64,
        team: &Team,
    ) -> Result<Exact> {
        let (width, (table, _), threads) = (self.head.width(), self.lens(), team.threads());
        let tail = &gradient[table..];
        let squares = team.run(0..threads, |part, _| {
            let (mut inner, mut reported) = (0.0, 0.0);
            for j in share(self.design.columns, part, threads) {
                let (unit, scale) = (
                    self.penalty.units[j].wide(),
                    curvature * self.mean_square(j),
                );
                for (l, (w, &slope)) in x[j * width..]
                    .iter()
                    .zip(&gradient[j * width..][..width])
                    .enumerate()
                {
                    let slope = self.penalty.least_slope(j, l, w.wide(), slope);
                    let (own, of_tail) = (self.reported_slope)(j, l);
                    inner += slope * slope
                        / (scale + self.penalty.l2[l].wide() * unit * unit).max(1e-200);
                    reported += (own * slope + of_tail * tail[l]).powi(2);
                }
            }
            (inner, reported)
        })?;
        let (mut inner, mut reported) = squares
            .iter()
            .fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        for (l, (&slope, w)) in tail.iter().zip(&x[table..]).enumerate() {
            let slope = self.penalty.least_tail_slope(l, w.wide(), slope);
            inner += slope * slope / curvature;
            reported += ((self.reported_slope)(self.design.columns, l).0 * slope).powi(2);
        }
        let objective = loss + self.penalty.value(x);
        Ok(Exact {
            objective,
            norm: inner.sqrt(),
            reported_norm: self.reported_scale * reported.sqrt(),
        })
    }

    fn sum_gradients(
        &self,
        x: &[T],
        part: std::ops::Range<usize>,
        noise: u64,
        cancel: Cancel,
    ) -> Sums<T> {
        let (mut scratch, mut terms) = (Scratch::new(self.head), Vec::new());
        let ((columns, row_len), (table, all)) = (self.shape(), self.lens());
        let mut sums = Sums {
            loss: 0.0,
            earlier: Vec::new(),
            last: zeros(table),
            tail: vec![0.0; all - table],
        };
        let span = SHORT_SUM.max((32.0 * columns as f64 / row_len.max(1.0)) as usize);
        let chunk = chunk_for(self.design, self.head.width());
        for first in part.clone().step_by(span) {
            if first > part.start {
                sums.earlier.resize(table, 0.0);
                add_to(&mut sums.earlier, &sums.last);
                sums.last.fill(T::zero());
            }
            let end = part.end.min(first + span);
            for start in (first..end).step_by(chunk).take_while(|_| !cancel.is_set()) {
                terms.clear();
                terms.extend(start..end.min(start + chunk));
                let batch = Batch {
                    terms: &terms,
                    noise,
                };
                sums.loss += scratch.differentiate(self.rows(), self.head, x, batch);
                (scratch.pooled).add_gradient(self.rows(), x, &terms, &mut sums.last);
                add_to(&mut sums.tail, &scratch.pooled.tail_gradient);
            }
        }
        sums
    }
}

/// One thread's part of a sweep.
struct Sums<T> {
    loss: f64,
    /// The table's gradient over the spans of terms before the last, if there are any.
    earlier: Vec<f64>,
    last: Aligned<T>,
    tail: Vec<f64>,
}

fn add_to(sums: &mut [f64], values: &[impl Real]) {
    (sums.iter_mut().zip(values)).for_each(|(sum, value)| *sum += value.wide());
}
