//! Sparse rows, and the choice between them and dense ones.

use std::ops::Range;

use super::Matrix;
use crate::{Error, Result};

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
        for row in 0..csr.rows() {
            let (indices, values) = (&indices[csr.entries(row)], &values[csr.entries(row)]);
            let largest = indices.iter().fold(0, |largest, &index| largest.max(index));
            if largest as usize >= columns {
                return fail(format!(
                    "row {} has index {largest}, but there are {columns} columns",
                    row + 1
                ));
            }
            if !values
                .iter()
                .fold(true, |finite, value| finite & value.is_finite())
            {
                return Err(Error::Data(format!(
                    "row {} holds NaN or an infinite value",
                    row + 1
                )));
            }
            let pairs = indices.iter().zip(indices.get(1..).unwrap_or_default());
            csr.canonical &= pairs.fold(true, |rising, (a, b)| rising & (a < b));
        }
        Ok(csr)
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
