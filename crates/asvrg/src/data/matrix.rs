//! Dense rows, borrowed in the type that the caller has them in.

use std::ops::Range;

use crate::kernel::{dot_rows, prefetch, vectorized};
use crate::parallel::Team;
use crate::{Error, Real, Result};

/// The entries of a [`Matrix`], row after row.
#[derive(Clone, Copy, Debug)]
pub enum Elements<'a> {
    /// Bytes, such as pixels.
    U8(&'a [u8]),
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision. Columns are centred before they are rounded to single.
    F64(&'a [f64]),
}

macro_rules! elements_from {
    ($($variant:ident $type:ty),+) => {$(
        impl<'a> From<&'a [$type]> for Elements<'a> {
            fn from(elements: &'a [$type]) -> Self {
                Self::$variant(elements)
            }
        }

        impl<'a> From<&'a Vec<$type>> for Elements<'a> {
            fn from(elements: &'a Vec<$type>) -> Self {
                Self::$variant(elements)
            }
        }
    )+};
}
elements_from!(U8 u8, F32 f32, F64 f64);

/// Evaluates `$body` with `$slice` bound to the elements, whatever their type.
macro_rules! with_slice {
    ($elements:expr, $slice:ident => $body:expr) => {
        match $elements {
            Elements::U8($slice) => $body,
            Elements::F32($slice) => $body,
            Elements::F64($slice) => $body,
        }
    };
}

/// A borrowed row-major matrix. It is never copied or changed.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(super) elements: Elements<'a>,
    columns: usize,
    pub(crate) scale: f64,
}

impl<'a> Matrix<'a> {
    /// `elements` as rows of `columns` entries.
    pub fn new(elements: impl Into<Elements<'a>>, columns: usize) -> Result<Self> {
        let elements = elements.into();
        let len = with_slice!(elements, slice => slice.len());
        if columns == 0 {
            return Err(Error::Data("the rows have no columns".into()));
        }
        if !len.is_multiple_of(columns) {
            return Err(Error::Data(format!(
                "{len} values do not make rows of {columns}"
            )));
        }
        Ok(Self {
            elements,
            columns,
            scale: 1.0,
        })
    }

    /// The same matrix times `factor`, which is applied as the rows are read.
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            scale: self.scale * factor,
            ..self
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        with_slice!(self.elements, slice => slice.len()) / self.columns
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Some consecutive rows.
    ///
    /// # Panics
    /// If `rows` reaches past the last row.
    #[must_use]
    #[inline]
    pub fn slice_rows(&self, rows: Range<usize>) -> Self {
        let range = rows.start * self.columns..rows.end * self.columns;
        Self {
            elements: with_slice!(self.elements, slice => slice[range].into()),
            ..*self
        }
    }

    pub(super) fn bytes(&self) -> usize {
        with_slice!(self.elements, slice => size_of_val(slice))
    }

    /// One entry, in full precision.
    #[inline(always)]
    pub(super) fn value(&self, row: usize, column: usize) -> f64 {
        self.scale * with_slice!(self.elements, slice => widen(slice[row * self.columns + column]))
    }

    /// One row as it is stored, before the scale.
    #[inline(always)]
    pub(super) fn unscaled_row(&self, row: usize, out: &mut [f64]) {
        with_slice!(self.slice_rows(row..row + 1).elements, slice => {
            out.iter_mut().zip(slice).for_each(|(out, &value)| *out = widen(value))
        });
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, row: usize) {
        prefetch(self.row_bytes(row));
    }

    #[inline(always)]
    pub(super) fn row_bytes(&self, row: usize) -> &'a [u8] {
        with_slice!(self.slice_rows(row..row + 1).elements, slice => bytemuck::cast_slice(slice))
    }

    /// One row, in full precision.
    #[inline(always)]
    pub(crate) fn read_row(&self, row: usize, out: &mut [f64]) {
        self.unscaled_row(row, out);
        out.iter_mut().for_each(|value| *value *= self.scale);
    }

    pub(crate) fn is_single_precision(&self) -> bool {
        matches!(self.elements, Elements::F32(_))
    }

    /// Each row's product with each row of `weights`, summed in their precision.
    pub(crate) fn dot_rows<T: Real>(&self, weights: &[T], out: &mut [f64]) {
        with_slice!(self.elements, slice => dot_rows(slice, weights, self.columns, out));
        out.iter_mut().for_each(|value| *value *= self.scale);
    }

    /// The least and the greatest stored value of each column. Refuses what f32 cannot hold.
    pub(crate) fn ranges(&self, team: &Team) -> Result<Vec<(f64, f64)>> {
        if !(self.scale.is_normal() && self.scale > 0.0) {
            return Err(Error::Data(format!(
                "the scale must be positive, not {}",
                self.scale
            )));
        }
        let parts = team.split(self.rows(), |rows| {
            with_slice!(self.slice_rows(rows).elements, slice => column_ranges(slice, self.columns))
        })?;
        let widest = parts.into_iter().reduce(|mut all, part| {
            for (all, part) in all.iter_mut().zip(part) {
                // `min` and `max` would drop a NaN.
                *all = if part.0.is_nan() || all.0.is_nan() {
                    (f64::NAN, f64::NAN)
                } else {
                    (all.0.min(part.0), all.1.max(part.1))
                };
            }
            all
        });
        let ranges = widest.unwrap_or_default();
        match ranges
            .iter()
            .all(|&(low, high)| self.can_hold(low) && self.can_hold(high))
        {
            true => Ok(ranges),
            false => Err(super::Rows::Dense(*self).first_bad_value(0..self.rows())),
        }
    }

    fn can_hold(&self, stored: f64) -> bool {
        (stored * self.scale).abs() <= f64::from(f32::MAX)
    }

    /// Names the first value of `rows` that is not finite in f32.
    pub(super) fn first_bad_value(&self, rows: Range<usize>) -> Option<Error> {
        let mut values = vec![0.0; self.columns];
        for row in rows {
            self.unscaled_row(row, &mut values);
            if let Some(column) = values.iter().position(|&value| !self.can_hold(value)) {
                let value = values[column] * self.scale;
                return Some(Error::Data(format!(
                    "row {}, column {} is {value:e}; every value must be finite and within float32",
                    row + 1,
                    column + 1
                )));
            }
        }
        None
    }
}

#[inline(always)]
fn widen(value: impl Into<f64>) -> f64 {
    value.into()
}

/// Each column's least and greatest value, or NaN for all of them if any value is NaN.
fn column_ranges<E>(elements: &[E], columns: usize) -> Vec<(f64, f64)>
where
    E: Copy + PartialOrd + Into<f64>,
{
    let (mut lows, mut highs) = (elements[..columns].to_vec(), elements[..columns].to_vec());
    let mut any_nan = false;
    vectorized(
        #[inline(always)]
        || {
            // Several rows at a time, so that the extremes are stored less often.
            for group in elements.chunks(4 * columns) {
                let rows: [&[E]; 4] = std::array::from_fn(|i| {
                    &group[(i * columns).min(group.len() - columns)..][..columns]
                });
                let (lows, highs, mut nan) = (&mut lows[..columns], &mut highs[..columns], false);
                for j in 0..columns {
                    let (mut low, mut high) = (lows[j], highs[j]);
                    for row in rows {
                        low = if row[j] < low { row[j] } else { low };
                        high = if row[j] > high { row[j] } else { high };
                        nan |= row[j].partial_cmp(&row[j]).is_none();
                    }
                    (lows[j], highs[j]) = (low, high);
                }
                any_nan |= nan;
            }
        },
    );
    let pairs = lows.into_iter().zip(highs);
    pairs
        .map(|(low, high)| (if any_nan { f64::NAN } else { low.into() }, high.into()))
        .collect()
}
