//! The proximal gradient step of a batch that has been pooled and differentiated.

use super::Penalty;
use super::table::{Factors, Pooled, slope};
use crate::data::{Design, Terms};
use crate::kernel::{Lanes, Strip, by_strip, with_lanes};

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

    #[cfg_attr(not(debug_assertions), inline(always))]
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
    #[cfg_attr(not(debug_assertions), inline(always))]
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
