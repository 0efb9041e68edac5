//! Dense arrays of numbers, as IDX and NPY files hold them.

mod element;
pub(crate) mod idx;
pub(crate) mod npy;
mod reader;

use std::io::{self, Read};
use std::path::Path;

use crate::buffer::Buffer;
use crate::error::{Error, Result};
use element::{ByteOrder, ElementType};
pub(crate) use reader::ArrayReader;

/// What a file says about the elements that follow.
pub(crate) struct Header {
    element: ElementType,
    byte_order: ByteOrder,
    shape: Vec<usize>,
    column_major: bool,
}

impl Header {
    /// Makes a scalar or any other shape a single column, and returns its length.
    pub(crate) fn flatten(&mut self) -> usize {
        let count = self
            .shape
            .iter()
            .fold(1, |count, &size| size.saturating_mul(count));
        (self.shape, self.column_major) = (vec![count], false);
        count
    }
}

/// Numbers in row-major order. Bytes stay bytes, so images take no more memory than their file.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// From bytes and booleans.
    U8(Buffer<u8>),
    /// From the other types that `f32` holds exactly.
    F32(Buffer<f32>),
    /// From wider types, and from text.
    F64(Buffer<f64>),
}

/// Applies one generic expression to whichever vector is inside.
macro_rules! with_vector {
    ($values:expr, $vector:ident => $body:expr) => {
        match $values {
            Values::U8($vector) => $body,
            Values::F32($vector) => $body,
            Values::F64($vector) => $body,
        }
    };
}

use with_vector;

impl Values {
    pub(crate) fn len(&self) -> usize {
        with_vector!(self, vector => vector.len())
    }

    fn first_not_finite(&self) -> Option<usize> {
        /// Each is searched only if a test with no branch has found something in it.
        const STRETCH: usize = 1024;
        fn search<T: Copy>(values: &[T], is_finite: impl Fn(T) -> bool) -> Option<usize> {
            let is_sound = |values: &[T]| values.iter().fold(true, |all, &x| all & is_finite(x));
            let start = STRETCH
                * values
                    .chunks(STRETCH)
                    .position(|values| !is_sound(values))?;
            Some(start + values[start..].iter().position(|&x| !is_finite(x))?)
        }
        match self {
            Self::U8(_) => None,
            Self::F32(singles) => search(singles, f32::is_finite),
            Self::F64(doubles) => search(doubles, f64::is_finite),
        }
    }

    pub(crate) fn is_mapped(&self) -> bool {
        with_vector!(self, vector => vector.is_mapped())
    }

    pub(crate) fn get(&self, index: usize) -> f64 {
        match self {
            Self::U8(bytes) => bytes[index].into(),
            Self::F32(singles) => singles[index].into(),
            Self::F64(doubles) => doubles[index],
        }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        with_vector!(self, vector => bytemuck::cast_slice(vector))
    }

    /// The values widened to `f64`.
    pub fn into_f64(self) -> Vec<f64> {
        match self {
            Self::U8(bytes) => bytes.iter().copied().map(f64::from).collect(),
            Self::F32(singles) => singles.iter().copied().map(f64::from).collect(),
            Self::F64(doubles) => doubles.into_vec(),
        }
    }
}

/// Rows of finite numbers. Dimensions after the first have been flattened into columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Row by row.
    pub values: Values,
    /// At least one.
    pub columns: usize,
}

impl Array {
    pub(crate) fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    /// Keeps the rows whose flag is set.
    pub(crate) fn retain_rows(&mut self, keep: &[bool]) -> io::Result<()> {
        with_vector!(&mut self.values, vector => {
            vector.require_room()?;
            retain_rows(vector.to_mut(), self.columns, keep);
        });
        Ok(())
    }
}

/// Counts from 1, like the messages about tables and those of the library.
pub(crate) fn refuse_element(path: &Path, row: usize, column: usize, problem: String) -> Error {
    Error::at(
        path,
        format!("row {}, column {}", row + 1, column + 1),
        problem,
    )
}

/// Keeps the rows of `columns` values whose flag is set, in place.
pub(crate) fn retain_rows<T: Copy>(values: &mut Vec<T>, columns: usize, keep: &[bool]) {
    let mut end = 0;
    for start in (0..keep.len())
        .filter(|&row| keep[row])
        .map(|row| row * columns)
    {
        if start != end {
            values.copy_within(start..start + columns, end);
        }
        end += columns;
    }
    values.truncate(end);
}

fn read_bytes<const COUNT: usize>(stream: &mut impl Read, path: &Path) -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    stream
        .read_exact(&mut bytes)
        .map_err(|cause| Error::read(path, cause))?;
    Ok(bytes)
}
