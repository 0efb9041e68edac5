//! A batch's three ways through the table: pooling it, summing its gradient, and stepping it.

use std::ops::Range;

use super::Penalty;
use crate::data::{Design, RowBuffer, Terms};
use crate::kernel::{
    Lanes, Mode, Strip, View, ViewMut, add_rows, by_strip, dot_rows, record_width,
    unpadded_product, with_lanes,
};
use crate::real::{Aligned, Real, zeros};

/// How a record begins: with `rank` factors for each of `outputs`, and then a weight for each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Factors {
    pub outputs: usize,
    pub rank: usize,
}

impl Factors {
    pub fn lanes(self) -> usize {
        self.outputs * self.rank
    }

    #[inline(always)]
    fn of_output(self, k: usize) -> Range<usize> {
        k * self.rank..(k + 1) * self.rank
    }

    #[inline(always)]
    fn weight(self, k: usize, width: usize) -> Strip<1> {
        Strip {
            width,
            at: self.lanes() + k,
        }
    }

    /// Calls `body` on these factors and their records' `width`, as constants for the usual shapes.
    #[inline(always)]
    pub fn specialised<R>(self, width: usize, mut body: impl FnMut(Self, usize) -> R) -> R {
        let single = |rank| Self { outputs: 1, rank };
        match (self.outputs, self.rank) {
            (_, 0) => body(Self::default(), width),
            (1, 8) => body(single(8), record_width(9)),
            (1, 16) => body(single(16), record_width(17)),
            (1, 32) => body(single(32), record_width(33)),
            _ => body(self, width),
        }
    }
}

/// One record for each term of a batch.
pub(crate) struct Pooled<T> {
    width: usize,
    /// With no outputs where there are no factors.
    factors: Factors,
    pub sums: Aligned<T>,
    /// For each term and output, the sum of the squares that went into its factors' sums.
    pub squares: Vec<T>,
    pub tail_gradient: Aligned<T>,
    pub(super) buffer: RowBuffer,
    /// The batch's rows if they are whole, in full precision, and room for their scores.
    tile: Vec<T>,
    scores: Vec<f64>,
}

/// What a column's step needs.
#[derive(Clone, Copy)]
pub(super) struct Column {
    /// mⱼ.
    pub pace: f32,
    /// dⱼ.
    pub rarity: f32,
    pub unit: f32,
    /// mⱼ·dⱼ·unit².
    pub burden: f32,
}

/// The snapshot, the batch pooled and differentiated there, and the full gradient.
pub(super) type Correction<'a> = (&'a [f32], &'a Pooled<f32>, &'a [f32]);

/// The gradient by the lanes r, over a: u − a·w·r. Only factors have a w.
#[inline(always)]
fn slope<T: Real, const N: usize>(
    simd: Lanes,
    a: T,
    (u, w): ([T; N], Option<T>),
    r: [T; N],
) -> [T; N] {
    match w {
        Some(w) => simd.mul_add([-a * w; N], r, u),
        None => u,
    }
}

impl<T: Real> Pooled<T> {
    pub fn new(width: usize, factors: Factors) -> Self {
        Self {
            width,
            factors: if factors.rank > 0 {
                factors
            } else {
                Factors::default()
            },
            sums: zeros(0),
            squares: Vec::new(),
            tail_gradient: zeros(0),
            buffer: RowBuffer::default(),
            tile: Vec::new(),
            scores: Vec::new(),
        }
    }

    /// Pools the table for each term of `batch`.
    pub fn fill(&mut self, (design, terms): (&Design, &Terms), table: &[T], batch: &[usize]) {
        self.fill_rows(design, table, batch.len(), |i| terms.get(batch[i]).0);
    }

    /// Pools the table for `count` rows, the i-th of which is `row(i)`.
    pub fn fill_rows(
        &mut self,
        design: &Design,
        table: &[T],
        count: usize,
        row: impl Fn(usize) -> usize,
    ) {
        self.sums.resize(count * self.width, T::zero());
        let (width, factors, buffer) = (self.width, self.factors, &mut self.buffer);
        self.squares.resize(count * factors.outputs, T::zero());
        if let Some(reader) = design.whole(width).filter(|_| factors.rank == 0) {
            reader.read_list(count, row, &mut self.tile);
            return self.pool_tile(&table[..design.columns * width]);
        }
        let (sums, squares) = (&mut self.sums[..], &mut self.squares[..]);
        with_lanes(
            #[inline(always)]
            |simd| {
                factors.specialised(
                    width,
                    #[inline(always)]
                    |factors, width| {
                        for i in 0..count {
                            let row = design.row(row(i), buffer);
                            if factors.rank == 0 {
                                by_strip!(width, |N, strip| *strip.of_mut(sums, i) =
                                    strip.pool(simd, table, row));
                            }
                            for k in 0..factors.outputs {
                                let (weight, mut total) = (factors.weight(k, width), T::zero());
                                by_strip!(width, factors.of_output(k), |N, strip| {
                                    let (lanes, squares, sum) =
                                        strip.pool_with_squares(simd, table, row, weight);
                                    (*strip.of_mut(sums, i), *weight.of_mut(sums, i)) =
                                        (lanes, [sum]);
                                    total += squares;
                                });
                                squares[i * factors.outputs + k] = total;
                            }
                        }
                    },
                )
            },
        );
    }

    fn pool_tile(&mut self, table: &[T]) {
        let (width, columns) = (self.width, table.len() / self.width);
        if width == 1 {
            self.scores.resize(self.sums.len(), 0.0);
            dot_rows(&self.tile, table, columns, &mut self.scores);
            (self.sums.iter_mut().zip(&self.scores)).for_each(|(sum, &z)| *sum = T::of(z));
        } else {
            let (rows, table) = (
                View::new(&self.tile, columns, columns),
                View::new(table, width, width),
            );
            unpadded_product(
                ViewMut::new(&mut self.sums, width),
                rows,
                table,
                Mode::Overwrite,
            );
        }
    }

    fn add_tile(&self, gradient: &mut [T]) {
        let (width, columns) = (self.width, gradient.len() / self.width);
        if width == 1 {
            add_rows(gradient, &self.sums, &self.tile);
        } else {
            let (rows, slopes) = (
                View::new(&self.tile, columns, columns),
                View::new(&self.sums, width, width),
            );
            unpadded_product(
                ViewMut::new(gradient, width),
                rows.transposed(),
                slopes,
                Mode::Add,
            );
        }
    }

    /// Adds the differentiated batch's gradient at `table` to `gradient`.
    pub fn add_gradient(
        &mut self,
        (design, terms): (&Design, &Terms),
        table: &[T],
        batch: &[usize],
        gradient: &mut [T],
    ) {
        let (width, factors) = (self.width, self.factors);
        if design.whole(self.width).is_some() && self.factors.rank == 0 {
            return self.add_tile(&mut gradient[..design.columns * self.width]);
        }
        with_lanes(
            #[inline(always)]
            |simd| {
                for (i, &term) in batch.iter().enumerate() {
                    let row = design.row(terms.get(term).0, &mut self.buffer);
                    for k in 0..factors.outputs {
                        let w = self.squares[i * factors.outputs + k];
                        by_strip!(width, factors.of_output(k), |N, strip| {
                            let u = *strip.of(&self.sums, i);
                            for (j, a) in row.iter() {
                                let (sums, r) = (strip.of_mut(gradient, j), *strip.of(table, j));
                                let a = T::of(a.into());
                                *sums =
                                    simd.mul_add([a; N], slope(simd, a, (u, Some(w)), r), *sums);
                            }
                        });
                    }
                    let weights = factors.lanes()..if factors.rank > 0 {
                        factors.lanes() + factors.outputs
                    } else {
                        width
                    };
                    by_strip!(width, weights, |N, strip| {
                        strip.scatter(simd, gradient, (row, row.values), *strip.of(&self.sums, i))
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
        (batch, step): (&[usize], f32),
        (columns, penalty): (&[Column], &Penalty<f32>),
        correction: Option<Correction>,
    ) {
        with_lanes(
            #[inline(always)]
            |simd| {
                let stride = Stride {
                    simd,
                    step,
                    columns,
                    penalty,
                    is_sharp: penalty.is_sharp(),
                    correction,
                };
                match (correction, stride.is_sharp) {
                    // `auto`'s case is compiled on its own, with no branch left in its loops.
                    (None, false) => {
                        let plain = Stride {
                            is_sharp: false,
                            correction: None,
                            ..stride
                        };
                        self.factors.specialised(
                            self.width,
                            #[inline(always)]
                            |factors, width| self.step(rows, (table, factors, width), batch, plain),
                        )
                    }
                    _ => self.step(rows, (table, self.factors, self.width), batch, stride),
                }
            },
        );
    }

    #[inline(always)]
    fn step(
        &mut self,
        (design, terms): (&Design, &Terms),
        (table, factors, width): (&mut [f32], Factors, usize),
        batch: &[usize],
        stride: Stride,
    ) {
        let (sums, squares) = (&self.sums[..], &self.squares[..]);
        for (i, &term) in batch.iter().enumerate() {
            let row = design.row(terms.get(term).0, &mut self.buffer);
            if factors.rank == 0 {
                by_strip!(width, |N, strip| {
                    let lanes = stride.prepare(strip, (sums, i), None);
                    for entry in row.iter() {
                        stride.take(lanes, table, entry);
                    }
                });
            }
            for k in 0..factors.outputs {
                let at = i * factors.outputs + k;
                let old = stride
                    .correction
                    .map_or(0.0, |(_, then, _)| then.squares[at]);
                let weight = stride.prepare(factors.weight(k, width), (sums, i), None);
                by_strip!(width, factors.of_output(k), |N, strip| {
                    let lanes = stride.prepare(strip, (sums, i), Some([squares[at], old]));
                    for entry in row.iter() {
                        stride.take(lanes, table, entry);
                        if strip.at == factors.of_output(k).start {
                            stride.take(weight, table, entry);
                        }
                    }
                });
            }
        }
    }
}

/// What the steps of a batch share.
#[derive(Clone, Copy)]
struct Stride<'a> {
    simd: Lanes,
    step: f32,
    columns: &'a [Column],
    penalty: &'a Penalty<f32>,
    is_sharp: bool,
    correction: Option<Correction<'a>>,
}

/// One row's derivatives for a strip: u and, for factors, w. The second ones are the snapshot's.
#[derive(Clone, Copy)]
struct Slopes<const N: usize> {
    strip: Strip<N>,
    u: [[f32; N]; 2],
    w: Option<[f32; 2]>,
    /// The step times λ₂.
    decay: f32,
}

impl Stride<'_> {
    /// For the batch's `i`-th row.
    #[inline(always)]
    fn prepare<const N: usize>(
        self,
        strip: Strip<N>,
        (sums, i): (&[f32], usize),
        w: Option<[f32; 2]>,
    ) -> Slopes<N> {
        let old = self.correction.map_or(sums, |(_, then, _)| &then.sums);
        Slopes {
            strip,
            u: [*strip.of(sums, i), *strip.of(old, i)],
            w,
            decay: self.step * self.penalty.l2[strip.at],
        }
    }

    /// Steps a strip of the record of one entry.
    #[inline(always)]
    fn take<const N: usize>(self, slopes: Slopes<N>, table: &mut [f32], (j, a): (usize, f32)) {
        let (simd, Slopes { strip, u, w, decay }) = (self.simd, slopes);
        let (column, record) = (self.columns[j], strip.of_mut(table, j));
        let (mut v, mut factor) = (slope(simd, a, (u[0], w.map(|w| w[0])), *record), a);
        if let Some((old, _, full)) = self.correction {
            // The slopes are summed first, since near the optimum they cancel.
            let old = slope(simd, a, (u[1], w.map(|w| w[1])), *strip.of(old, j));
            let change = simd.mul([a; N], simd.mul_add([-1.0; N], old, v));
            (v, factor) = (
                simd.mul_add([column.rarity; N], *strip.of(full, j), change),
                1.0,
            );
        }
        v = simd.mul_add([-self.step * column.pace * factor; N], v, *record);
        if self.is_sharp {
            let threshold = self.step * column.pace * column.rarity * column.unit * self.penalty.l1;
            for weight in &mut v {
                *weight = self.penalty.shrink(*weight, threshold);
            }
        }
        *record = simd.mul([(1.0 + decay * column.burden).recip(); N], v);
    }
}
