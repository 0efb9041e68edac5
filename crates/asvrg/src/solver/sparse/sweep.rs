//! Passes over all the terms of a [`SparseSum`]: its loss, its gradient, and how far off that is.

use super::sum::{Head, Scratch, SparseSum};
use crate::Result;
use crate::data::{Design, Terms};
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
            let (mut inner, mut reported, mut idle) = (0.0, 0.0, 0.0);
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
                    idle += slope.abs().min(self.penalty.l1.wide() * unit) * w.wide().abs();
                    reported += (own * slope + of_tail * tail[l]).powi(2);
                }
            }
            [inner, reported, idle]
        })?;
        let [mut inner, mut reported, idle] =
            [0, 1, 2].map(|i| squares.iter().map(|part| part[i]).sum::<f64>());
        for (l, (&slope, w)) in tail.iter().zip(&x[table..]).enumerate() {
            let slope = self.penalty.least_tail_slope(l, w.wide(), slope);
            inner += slope * slope / curvature;
            reported += ((self.reported_slope)(self.design.columns, l).0 * slope).powi(2);
        }
        let objective = loss + self.penalty.value(x);
        // Where the loss is flat, an L1 penalty that it does not push back on could all be saved,
        // however small its slope.
        inner += (idle / 10.0).powi(2) / objective.abs().max(1e-200);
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
