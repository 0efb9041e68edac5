//! Reads dense rows in the units of a [`Scaling`].

use std::ops::Range;

use super::{Bound, Elements, Matrix, Scaling};
use crate::kernel::{Block, dot, vectorized};
use crate::random::Key;
use crate::real::Real;

/// Short rows are read several at a time, about this many values in all.
const SPAN: usize = 512;

#[derive(Clone)]
pub(crate) struct Reader<'a> {
    matrix: Matrix<'a>,
    /// Offset and gain for the stored values, repeated for each row of a span.
    wide: [Vec<f64>; 2],
    narrow: [Vec<f32>; 2],
    bounds: Vec<Bound>,
}

impl<'a> Reader<'a> {
    pub fn new(matrix: Matrix<'a>, scaling: &Scaling) -> Self {
        let offset: Vec<f64> = scaling.offset.iter().map(|x| x / matrix.scale).collect();
        let gain: Vec<f64> = scaling.gain.iter().map(|x| x * matrix.scale).collect();
        let span = (SPAN / matrix.columns()).min(matrix.rows()).max(1);
        let wide = [offset, gain].map(|values| values.repeat(span));
        let narrow = (wide.each_ref()).map(|values| values.iter().map(|&v| v as f32).collect());
        Self {
            matrix,
            wide,
            narrow,
            bounds: scaling.bounds.clone(),
        }
    }

    pub fn matrix(&self) -> &Matrix<'a> {
        &self.matrix
    }

    /// Writes `rows` into the first rows of `tile`, each followed by a constant 1.
    pub fn fill<T: Real>(&self, tile: &mut Block<T>, rows: impl Iterator<Item = usize>) {
        vectorized(
            #[inline(always)]
            || {
                let mut rows = rows.enumerate().peekable();
                while let Some((i, row)) = rows.next() {
                    if let Some(&(_, next)) = rows.peek() {
                        self.matrix.prefetch(next);
                    }
                    if let [values @ .., constant] = tile.row_mut(i) {
                        self.read(row, values);
                        *constant = T::one();
                    }
                }
            },
        );
    }

    /// Makes `tile` the `count` rows that `row` names, end to end.
    pub fn read_list<T: Real>(
        &self,
        count: usize,
        row: impl Fn(usize) -> usize,
        tile: &mut Vec<T>,
    ) {
        let columns = self.matrix.columns();
        let (span, mut done) = (self.wide[0].len() / columns, 0);
        tile.resize(count * columns, T::zero());
        vectorized(
            #[inline(always)]
            || {
                while done < count {
                    let first = row(done);
                    let run = (1..span.min(count - done))
                        .take_while(|i| row(done + i) == first + i)
                        .count()
                        + 1;
                    self.read_span(first..first + run, &mut tile[done * columns..]);
                    done += run;
                }
            },
        );
    }

    #[inline(always)]
    pub fn read<T: Real>(&self, row: usize, out: &mut [T]) {
        self.read_span(row..row + 1, out);
    }

    /// Values are rounded to `T` only after they are centred.
    #[inline(always)]
    fn read_span<T: Real>(&self, rows: Range<usize>, out: &mut [T]) {
        #[inline(always)]
        fn standardise<E: Copy + Into<f64>, C: Real, G: Real, T: Real>(
            stored: &[E],
            (offset, gain): (&[C], &[G]),
            out: &mut [T],
        ) {
            for (((out, &x), &offset), &gain) in out.iter_mut().zip(stored).zip(offset).zip(gain) {
                *out = T::of((G::of((C::of(x.into()) - offset).wide()) * gain).wide());
            }
        }
        let is_narrow = size_of::<T>() == size_of::<f32>();
        let narrow = (&self.narrow[0][..], &self.narrow[1][..]);
        let wide = (&self.wide[0][..], &self.wide[1][..]);
        match self.matrix.slice_rows(rows.clone()).elements {
            Elements::U8(stored) if is_narrow => standardise(stored, narrow, out),
            Elements::F32(stored) if is_narrow => standardise(stored, narrow, out),
            // Values that f32 can hold then give the same result in either type.
            Elements::F64(stored) if is_narrow => standardise(stored, (wide.0, narrow.1), out),
            Elements::U8(stored) => standardise(stored, wide, out),
            Elements::F32(stored) => standardise(stored, wide, out),
            Elements::F64(stored) => standardise(stored, wide, out),
        }
        for &Bound { column, low, high } in &self.bounds {
            for (row, out) in rows.clone().zip(out.chunks_mut(self.matrix.columns())) {
                let value = self.matrix.value(row, column);
                // An infinite value stays, and so is noticed.
                if value.is_finite() {
                    out[column] = T::of(self.in_units(column, value.clamp(low, high)));
                }
            }
        }
    }

    /// One entry, unclamped.
    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        self.in_units(column, self.matrix.value(row, column))
    }

    #[inline(always)]
    fn in_units(&self, column: usize, value: f64) -> f64 {
        (value / self.matrix.scale - self.wide[0][column]) * self.wide[1][column]
    }

    /// The share of values that are not zero and their mean square, judged on a few rows.
    pub fn survey(&self) -> (f64, f64) {
        let (rows, columns) = (self.matrix.rows(), self.matrix.columns());
        let sample = Key(0).sample(64, rows);
        let mut values = vec![0f32; columns];
        let (mut non_zeros, mut squares) = (0, 0.0);
        for &row in &sample {
            self.read(row, &mut values);
            non_zeros += values.iter().filter(|&&value| value != 0.0).count();
            squares += dot(&values, &values);
        }
        let cells = (sample.len() * columns).max(1) as f64;
        (non_zeros as f64 / cells, squares / cells)
    }
}
