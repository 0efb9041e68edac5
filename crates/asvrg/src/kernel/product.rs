//! C = A·B for the shapes of a mini-batch.
//!
//! These operands are small and already padded, so most are read in place: packing them all, as a
//! general matrix library does, would cost a large share of the product itself.
#![allow(unsafe_code)]
// Counted loops over a tile are what the compiler keeps in registers.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;

use bytemuck::Zeroable;
use pulp::{Simd, WithSimd};

use super::{LEVEL, Level, View, ViewMut};
use crate::real::{Aligned, Real, zeros};

/// Rows of B taken at once: a panel of them stays in the first-level cache.
const DEPTH: usize = 128;
/// Rows of A taken at once, which stay in the second-level cache.
const HEIGHT: usize = 144;
/// Rows of B that lie this many bytes apart crowd the cache's sets and its table of pages, so a
/// panel of them is first copied together.
const FAR_BYTES: usize = 1024;

/// What becomes of C's earlier contents.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Mode {
    Overwrite,
    Add,
}

/// C = A·B or C += A·B. B's and C's rows must be padded to whole registers; B's padding is
/// multiplied like its other columns.
pub(crate) fn product<T: Real>(c: ViewMut<T>, a: View<T>, b: View<T>, mode: Mode) {
    product_on(*LEVEL, Product { c, a, b, mode });
}

/// The same for rows of any whole number of 16 bytes, in the widest registers that they fill.
pub(crate) fn unpadded_product<T: Real>(c: ViewMut<T>, a: View<T>, b: View<T>, mode: Mode) {
    let mut levels = std::iter::once(*LEVEL).chain(Level::all().map(|(_, level)| level));
    let fits = |level: &Level| (c.stride * size_of::<T>()).is_multiple_of(level.register_bytes());
    product_on(
        levels.find(fits).unwrap_or(*LEVEL),
        Product { c, a, b, mode },
    );
}

fn product_on<T: Real>(level: Level, product: Product<T>) {
    level.run(product);
}

pub(super) struct Product<'a, T> {
    pub c: ViewMut<'a, T>,
    pub a: View<'a, T>,
    pub b: View<'a, T>,
    pub mode: Mode,
}

impl<T: Real> Product<'_, T> {
    /// Checks the shapes, and returns the lanes in a register and the registers in a row of C.
    #[inline(always)]
    pub(super) fn registers<S: Simd>(&self) -> (usize, usize) {
        let Self { a, b, c, .. } = self;
        let lanes = size_of::<T::Lanes<S>>() / size_of::<T>();
        let registers = b.columns.div_ceil(lanes);
        assert!(a.rows == c.rows && a.columns == b.rows && a.columns > 0 && b.column_step == 1);
        assert!(registers * lanes <= b.row_step.min(c.stride));
        assert!(b.rows * b.row_step <= b.data.len());
        (lanes, registers)
    }

    /// Columns `column..` (`N` registers) of C's `rows`, from `depth` of A's columns, in tiles of
    /// `M` rows that stay in registers.
    ///
    /// # Safety
    /// The shapes passed `registers`, and `rows`, `depth` and the `N` registers lie within them.
    #[inline(always)]
    unsafe fn panel<S: Simd, const M: usize, const N: usize>(
        &mut self,
        (simd, packed): (S, &mut Aligned<T>),
        rows: std::ops::Range<usize>,
        depth: std::ops::Range<usize>,
        column: usize,
    ) {
        let Self { a, b, c, mode } = self;
        let add = *mode == Mode::Add || depth.start > 0;
        let (mut b_panel, mut b_step) = (&b.data[depth.start * b.row_step + column..], b.row_step);
        if b_step * size_of::<T>() >= FAR_BYTES && rows.len() > 3 * M {
            let width = N * size_of::<T::Lanes<S>>() / size_of::<T>();
            packed.resize(DEPTH * width, T::zero());
            for (to, k) in packed.chunks_exact_mut(width).zip(0..depth.len()) {
                to.copy_from_slice(&b_panel[k * b_step..][..width]);
            }
            (b_panel, b_step) = (packed, width);
        }
        for top in rows.clone().step_by(M) {
            // A short last tile repeats its last row, and so stores the same sums more than once.
            let row: [usize; M] = from_fn(|i| (top + i).min(rows.end - 1));
            // SAFETY: every row, depth and column index is in range by this function's contract,
            // and the views' entries lie inside their slices. Accesses are unaligned.
            unsafe {
                let c_first = c.data.as_mut_ptr().add(column);
                let c_rows = row.map(|i| c_first.add(i * c.stride).cast::<T::Lanes<S>>());
                let a_rows = row.map(|i| a.data.as_ptr().add(i * a.row_step));
                let mut sums = [[T::Lanes::<S>::zeroed(); N]; M];
                if add {
                    for i in 0..M {
                        for j in 0..N {
                            sums[i][j] = c_rows[i].add(j).read_unaligned();
                        }
                    }
                }
                let a_step = a.column_step;
                let (mut a_at, mut b_at) = (depth.start * a_step, 0);
                for _ in depth.clone() {
                    let b_row = b_panel
                        .as_ptr()
                        .add(b_at)
                        .cast::<[T::Lanes<S>; N]>()
                        .read_unaligned();
                    for i in 0..M {
                        let factor = (*a_rows[i].add(a_at)).splat(simd);
                        for j in 0..N {
                            sums[i][j] = T::fused(simd, factor, b_row[j], sums[i][j]);
                        }
                    }
                    (a_at, b_at) = (a_at + a_step, b_at + b_step);
                }
                for i in 0..M {
                    for j in 0..N {
                        c_rows[i].add(j).write_unaligned(sums[i][j]);
                    }
                }
            }
        }
    }

    /// The whole product, in tiles that fill 32 registers if `roomy` and otherwise 16.
    #[inline(always)]
    pub(super) fn run<S: Simd>(mut self, simd: S, roomy: bool) {
        let (lanes, registers) = self.registers::<S>();
        let widest = if roomy { 4 } else { 2 };
        // Blocks and panels are of even size, because a thin one leaves the multipliers idle.
        let depth_step = self.a.columns.div_ceil(self.a.columns.div_ceil(DEPTH));
        let panels = registers.div_ceil(widest);
        let blocks = self.a.rows.div_ceil(HEIGHT).max(1);
        let (height, mut packed) = (
            self.a.rows.div_ceil(blocks).max(1).next_multiple_of(24),
            zeros(0),
        );
        for k in (0..self.a.columns).step_by(depth_step) {
            for top in (0..self.a.rows).step_by(height) {
                for panel in 0..panels {
                    let depth = k..(k + depth_step).min(self.a.columns);
                    let rows = top..(top + height).min(self.a.rows);
                    let first = panel * registers / panels;
                    let (column, simd) = (first * lanes, (simd, &mut packed));
                    // SAFETY: the shapes were checked above; the ranges are cut to them, and the
                    // panel ends at or before register `registers`.
                    unsafe {
                        match (panel + 1) * registers / panels - first {
                            1 => self.panel::<S, 8, 1>(simd, rows, depth, column),
                            2 => self.panel::<S, 6, 2>(simd, rows, depth, column),
                            3 if roomy => self.panel::<S, 8, 3>(simd, rows, depth, column),
                            4 if roomy => self.panel::<S, 6, 4>(simd, rows, depth, column),
                            _ => unreachable!("a panel is 1 to `widest` registers"),
                        }
                    }
                }
            }
        }
    }
}

impl<T: Real> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.run(simd, S::REGISTER_COUNT >= 32);
    }
}
