//! A batch's three ways through the table: pooling it, summing its gradient, and stepping it.

use super::Penalty;
use crate::data::{Design, RowBuffer, Terms};
use crate::kernel::{by_strip, lightly_vectorized, with_lanes};
use crate::real::{Aligned, Real, zeros};

/// One record for each term of a batch.
pub(crate) struct Pooled<T> {
    width: usize,
    quadratic: bool,
    pub sums: Aligned<T>,
    /// Zeros, unless the head is quadratic.
    pub squares: Aligned<T>,
    pub tail_gradient: Aligned<T>,
    pub(super) buffer: RowBuffer,
}

/// What a column's step needs.
#[derive(Clone, Copy)]
pub(super) struct Column {
    /// mⱼ.
    pub pace: f32,
    /// dⱼ.
    pub rarity: f32,
    pub unit: f32,
}

/// The snapshot, the batch pooled and differentiated there, and the full gradient.
pub(super) type Correction<'a> = (&'a [f32], &'a Pooled<f32>, &'a [f32]);

/// Lane by lane, a·u − a²·w∘r.
#[inline(always)]
fn slope<T: Real, const N: usize>(a: T, u: &[T; N], w: &[T; N], r: &[T; N]) -> [T; N] {
    let mut slope = *u;
    for l in 0..N {
        slope[l] = a * (slope[l] - a * w[l] * r[l]);
    }
    slope
}

impl<T: Real> Pooled<T> {
    pub fn new(width: usize, quadratic: bool) -> Self {
        Self {
            width,
            quadratic,
            sums: zeros(0),
            squares: zeros(0),
            tail_gradient: zeros(0),
            buffer: RowBuffer::default(),
        }
    }

    /// Pools the table for each term of `batch`.
    pub fn fill(&mut self, (design, terms): (&Design, &Terms), table: &[T], batch: &[usize]) {
        self.fill_rows(design, table, batch.len(), &|i| terms.get(batch[i]).0);
    }

    /// Pools the table for `count` rows, the i-th of which is `row(i)`.
    pub fn fill_rows(
        &mut self,
        design: &Design,
        table: &[T],
        count: usize,
        row: &dyn Fn(usize) -> usize,
    ) {
        self.sums.resize(count * self.width, T::zero());
        self.squares.resize(self.sums.len(), T::zero());
        let (width, quadratic, buffer) = (self.width, self.quadratic, &mut self.buffer);
        if count > 1 {
            design.load([row(0), row(count - 1)], count, buffer);
        }
        let (sums, squares) = (&mut self.sums[..], &mut self.squares[..]);
        with_lanes(
            #[inline(always)]
            |simd| {
                for i in 0..count {
                    let row = design.row(row(i), buffer);
                    by_strip!(width, |N, strip| if quadratic {
                        [*strip.of_mut(sums, i), *strip.of_mut(squares, i)] =
                            strip.pool::<T, true>(simd, table, row);
                    } else {
                        *strip.of_mut(sums, i) = strip.pool::<T, false>(simd, table, row)[0];
                    });
                }
            },
        );
    }

    /// Adds the differentiated batch's gradient at `table` to `gradient`.
    pub fn add_gradient(
        &mut self,
        (design, terms): (&Design, &Terms),
        table: &[T],
        batch: &[usize],
        gradient: &mut [T],
    ) {
        with_lanes(
            #[inline(always)]
            |simd| {
                for (i, &term) in batch.iter().enumerate() {
                    let row = design.row(terms.get(term).0, &mut self.buffer);
                    by_strip!(self.width, |N, strip| {
                        let (u, w) = (*strip.of(&self.sums, i), *strip.of(&self.squares, i));
                        if self.quadratic {
                            for (j, a) in row.iter() {
                                let slope = slope(T::of(a.into()), &u, &w, strip.of(table, j));
                                let sums = strip.of_mut(gradient, j);
                                (0..N).for_each(|l| sums[l] += slope[l]);
                            }
                        } else {
                            strip.scatter(simd, gradient, (row, row.values), u);
                        }
                    });
                }
            },
        );
    }
}

impl Pooled<f32> {
    /// Takes each term's proximal step of length `step` on its own columns.
    pub(super) fn descend(
        &mut self,
        rows: (&Design, &Terms),
        table: &mut [f32],
        steps: (&[usize], f32),
        (columns, penalty): (&[Column], &Penalty<f32>),
        correction: Option<Correction>,
    ) {
        let costs = (columns, penalty);
        lightly_vectorized(
            #[inline(always)]
            || match (correction, penalty.is_sharp()) {
                // `auto`'s case is compiled on its own, with no branch left in its loops.
                (None, false) => self.step(rows, table, steps, costs, (None, false)),
                extras => self.step(rows, table, steps, costs, extras),
            },
        );
    }

    #[inline(always)]
    fn step(
        &mut self,
        (design, terms): (&Design, &Terms),
        table: &mut [f32],
        (batch, step): (&[usize], f32),
        (columns, penalty): (&[Column], &Penalty<f32>),
        (correction, sharp): (Option<Correction>, bool),
    ) {
        for (i, &term) in batch.iter().enumerate() {
            let row = design.row(terms.get(term).0, &mut self.buffer);
            by_strip!(self.width, |N, strip| {
                let (u, w) = (*strip.of(&self.sums, i), *strip.of(&self.squares, i));
                let l2 = *strip.of(&penalty.l2, 0);
                for (j, a) in row.iter() {
                    let Column { pace, rarity, unit } = columns[j];
                    let (step, record) = (step * pace, strip.of_mut(table, j));
                    let (reach, r) = (step * rarity * unit, *record);
                    let mut v = slope(a, &u, &w, &r);
                    if let Some((old, then, full)) = correction {
                        let (u, w) = (strip.of(&then.sums, i), strip.of(&then.squares, i));
                        let (old, full) = (slope(a, u, w, strip.of(old, j)), strip.of(full, j));
                        for l in 0..N {
                            v[l] += rarity * full[l] - old[l];
                        }
                    }
                    for l in 0..N {
                        v[l] = r[l] - step * v[l];
                    }
                    if sharp {
                        for weight in &mut v {
                            *weight = penalty.shrink(*weight, reach * penalty.l1);
                        }
                    }
                    for l in 0..N {
                        v[l] /= 1.0 + reach * unit * l2[l];
                    }
                    *record = v;
                }
            });
        }
    }
}
