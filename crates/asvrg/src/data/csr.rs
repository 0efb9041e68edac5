//! Sparse rows, and the choice between them and dense ones.

use std::ops::Range;

use super::Matrix;
use crate::kernel::{all_finite, vectorized};
use crate::{Error, Result};

const CHECKED_ROWS: usize = 64;

/// Borrowed rows in compressed sparse row form.
///
/// Repeated entries of a row act as their sum. Rows whose indices rise are used in place; others
/// cost a sorted copy.
#[derive(Clone, Copy, Debug)]
pub struct Csr<'a> {
    pub(super) offsets: &'a [u64],
    pub(super) indices: &'a [u32],
    pub(super) values: &'a [f32],
    columns: usize,
    /// Whether every row's indices rise strictly.
    pub(super) canonical: bool,
}

impl<'a> Csr<'a> {
    /// Row i has the entries `offsets[i]..offsets[i + 1]` of `indices` and `values`. Checks every
    /// offset, index and value.
    pub fn new(
        offsets: &'a [u64],
        indices: &'a [u32],
        values: &'a [f32],
        columns: usize,
    ) -> Result<Self> {
        let mut csr = Self::with_any_entries(offsets, indices, values, columns)?;
        csr.canonical = true;
        // Many rows at once, because the loops over a short one would not vectorise.
        for top in (0..csr.rows()).step_by(CHECKED_ROWS) {
            let rows = top..csr.rows().min(top + CHECKED_ROWS);
            match csr.slice_rows(rows.clone()).inspect() {
                (largest, true, rising) if (largest as usize) < columns => csr.canonical &= rising,
                _ => rows.into_iter().try_for_each(|row| csr.check_row(row))?,
            }
        }
        Ok(csr)
    }

    /// The largest index, whether all values are finite, and whether each row's indices rise.
    fn inspect(&self) -> (u32, bool, bool) {
        let all = self.offsets[0] as usize..self.offsets[self.rows()] as usize;
        let indices = &self.indices[all.clone()];
        let (largest, falls) = vectorized(
            #[inline(always)]
            || {
                let pairs = indices.iter().zip(indices.get(1..).unwrap_or_default());
                let largest = indices.iter().fold(0, |largest, &index| largest.max(index));
                (
                    largest,
                    pairs.map(|(a, b)| usize::from(a >= b)).sum::<usize>(),
                )
            },
        );
        let rows = (0..self.rows()).map(|row| self.entries(row));
        let falls_between_rows = rows
            .filter(|row| !row.is_empty() && row.start > all.start)
            .filter(|row| self.indices[row.start - 1] >= self.indices[row.start])
            .count();
        (
            largest,
            all_finite(&self.values[all]),
            falls == falls_between_rows,
        )
    }

    fn check_row(&self, row: usize) -> Result<()> {
        let (columns, number) = (self.columns, row + 1);
        match self.slice_rows(row..row + 1).inspect() {
            (largest, ..) if largest as usize >= columns => fail(format!(
                "row {number} has index {largest}, but there are {columns} columns"
            )),
            (_, false, _) => Err(Error::Data(format!(
                "row {number} holds NaN or an infinite value"
            ))),
            _ => Ok(()),
        }
    }

    /// Checks the offsets alone, for a reader that checks each index and value itself.
    pub(crate) fn with_any_entries(
        offsets: &'a [u64],
        indices: &'a [u32],
        values: &'a [f32],
        columns: usize,
    ) -> Result<Self> {
        if !(1..=u32::MAX as usize).contains(&columns) {
            return fail(format!(
                "there are {columns} columns, not 1 to {}",
                u32::MAX
            ));
        }
        if let Some(row) = offsets.windows(2).position(|pair| pair[0] > pair[1]) {
            return fail(format!("the offsets fall at row {}", row + 1));
        }
        if indices.len() != values.len()
            || offsets.last().is_none_or(|&end| end > values.len() as u64)
        {
            let end = offsets
                .last()
                .map_or("nowhere".into(), |end| format!("at {end}"));
            return fail(format!(
                "the offsets end {end}, with {} indices and {} values",
                indices.len(),
                values.len()
            ));
        }
        Ok(Self {
            offsets,
            indices,
            values,
            columns,
            canonical: false,
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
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
    pub fn slice_rows(&self, rows: Range<usize>) -> Self {
        Self {
            offsets: &self.offsets[rows.start..=rows.end],
            ..*self
        }
    }

    /// One row as it is stored, repeats included.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> super::Row<'a> {
        super::Row {
            indices: &self.indices[self.entries(row)],
            values: &self.values[self.entries(row)],
        }
    }

    #[inline(always)]
    pub(super) fn entries(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }
}

fn fail<T>(reason: String) -> Result<T> {
    Err(Error::Data(format!("malformed sparse rows: {reason}")))
}

/// Rows of either kind.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    /// Every entry is stored.
    Dense(Matrix<'a>),
    /// Only the non-zeros are.
    Sparse(Csr<'a>),
}

macro_rules! rows_from {
    ($($variant:ident $type:ident),+) => {$(
        impl<'a> From<$type<'a>> for Rows<'a> {
            fn from(rows: $type<'a>) -> Self {
                Self::$variant(rows)
            }
        }

        impl<'a> From<&$type<'a>> for Rows<'a> {
            fn from(rows: &$type<'a>) -> Self {
                Self::$variant(*rows)
            }
        }
    )+};
}
rows_from!(Dense Matrix, Sparse Csr);

impl Rows<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.rows(),
            Self::Sparse(csr) => csr.rows(),
        }
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.columns(),
            Self::Sparse(csr) => csr.columns(),
        }
    }

    /// The entries that are stored.
    pub(crate) fn entries(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.rows() * matrix.columns(),
            Self::Sparse(csr) => (csr.offsets[csr.rows()] - csr.offsets[0]) as usize,
        }
    }

    /// The bytes that the entries take.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.bytes(),
            Self::Sparse(_) => 8 * self.entries(),
        }
    }

    /// Names the first value of `rows` that a model cannot take.
    pub(crate) fn first_bad_value(&self, rows: Range<usize>) -> Error {
        let named = match self {
            Self::Dense(matrix) => matrix.first_bad_value(rows.clone()),
            Self::Sparse(_) => None,
        };
        let (first, last) = (rows.start + 1, rows.end);
        named.unwrap_or_else(|| {
            Error::Data(format!(
                "rows {first} to {last} hold values too large for this model"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fall_within_a_row_counts() {
        let is_canonical = |offsets: &[u64]| {
            Csr::new(offsets, &[0, 2, 1, 3, 3], &[1.0; 5], 4)
                .unwrap()
                .canonical
        };
        assert!(is_canonical(&[0, 0, 2, 2, 4, 5, 5]));
        assert!(is_canonical(&[2, 4, 5]));
        assert!(!is_canonical(&[0, 2, 2, 5]));
        assert!(!is_canonical(&[0, 1, 1, 4, 5]));
    }
}
