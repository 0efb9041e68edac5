//! A batch's two ways through the table: pooling it, and summing its gradient.

use std::ops::Range;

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
    pub(super) fn of_output(self, k: usize) -> Range<usize> {
        k * self.rank..(k + 1) * self.rank
    }

    #[inline(always)]
    pub(super) fn weight(self, k: usize, width: usize) -> Strip<1> {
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
    pub(super) width: usize,
    /// With no outputs where there are no factors.
    pub(super) factors: Factors,
    pub sums: Aligned<T>,
    /// For each term and output, the sum of the squares that went into its factors' sums.
    pub squares: Vec<T>,
    pub tail_gradient: Aligned<T>,
    pub(super) buffer: RowBuffer,
    /// The batch's rows if they are whole, in full precision, and room for their scores.
    tile: Vec<T>,
    scores: Vec<f64>,
}

/// The gradient by the lanes r, over a: u − a·w·r. Only factors have a w.
#[inline(always)]
pub(super) fn slope<T: Real, const N: usize>(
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
