//! NumPy's buffers, lent to the library without a copy.
//!
//! Each type comes in two steps: one holds the arrays and needs the interpreter, and the other
//! holds slices, so that the library's checks can run without it.

use asvrg::{Csr, Dataset, Elements, Matrix, Rows, Targets};
use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{Element, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The entries, row after row. `as_slice` alone would accept Fortran order too.
pub fn entries<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<'_, T, D>,
) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the array is not in C order"));
    }
    Ok(array.as_slice()?)
}

#[derive(FromPyObject)]
pub enum RowArrays<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    U8(PyReadonlyArray2<'py, u8>),
    /// Offsets, indices, values and the number of columns.
    Sparse(
        PyReadonlyArray1<'py, u64>,
        PyReadonlyArray1<'py, u32>,
        PyReadonlyArray1<'py, f32>,
        usize,
    ),
}

#[derive(Clone, Copy)]
pub enum RowSlices<'a> {
    Dense(Elements<'a>, usize),
    Sparse(&'a [u64], &'a [u32], &'a [f32], usize),
}

impl RowArrays<'_> {
    pub fn lend(&self) -> PyResult<RowSlices<'_>> {
        Ok(match self {
            Self::F64(array) => RowSlices::Dense(entries(array)?.into(), array.shape()[1]),
            Self::F32(array) => RowSlices::Dense(entries(array)?.into(), array.shape()[1]),
            Self::U8(array) => RowSlices::Dense(entries(array)?.into(), array.shape()[1]),
            Self::Sparse(offsets, indices, values, columns) => RowSlices::Sparse(
                entries(offsets)?,
                entries(indices)?,
                entries(values)?,
                *columns,
            ),
        })
    }
}

impl<'a> RowSlices<'a> {
    pub fn checked(self) -> asvrg::Result<Rows<'a>> {
        match self {
            Self::Dense(elements, columns) => Matrix::new(elements, columns).map(Rows::from),
            Self::Sparse(offsets, indices, values, columns) => {
                Csr::new(offsets, indices, values, columns).map(Rows::from)
            }
        }
    }
}

#[derive(FromPyObject)]
enum TargetArrays<'py> {
    /// Each row's class, and the number of classes.
    Classes(PyReadonlyArray1<'py, u32>, usize),
    /// One column for each output, and the task.
    Numbers(PyReadonlyArray2<'py, f64>, String),
}

impl TargetArrays<'_> {
    fn lend(&self) -> PyResult<Targets<'_>> {
        Ok(match self {
            Self::Classes(labels, classes) => Targets::Classes {
                labels: entries(labels)?,
                classes: *classes,
            },
            Self::Numbers(array, task) => {
                let (values, outputs) = (entries(array)?, array.shape()[1]);
                match task.as_str() {
                    "multilabel" => Targets::Labels { values, outputs },
                    "poisson" => Targets::Counts { values, outputs },
                    "regression" => Targets::Values { values, outputs },
                    _ => return Err(PyValueError::new_err(format!("unknown task {task:?}"))),
                }
            }
        })
    }
}

/// Rows, targets and weights.
#[derive(FromPyObject)]
pub struct DataArrays<'py>(
    RowArrays<'py>,
    TargetArrays<'py>,
    Option<PyReadonlyArray1<'py, f64>>,
);

pub struct DataSlices<'a>(pub RowSlices<'a>, pub Targets<'a>, pub Option<&'a [f64]>);

impl DataArrays<'_> {
    pub fn lend(&self) -> PyResult<DataSlices<'_>> {
        let Self(rows, targets, weights) = self;
        let weights = weights.as_ref().map(entries).transpose()?;
        Ok(DataSlices(rows.lend()?, targets.lend()?, weights))
    }
}

impl<'a> DataSlices<'a> {
    /// About the multiplications that a linear model takes for all rows and weights.
    pub fn products(&self) -> usize {
        let entries = match self.0 {
            RowSlices::Dense(Elements::U8(values), _) => values.len(),
            RowSlices::Dense(Elements::F32(values), _) => values.len(),
            RowSlices::Dense(Elements::F64(values), _) => values.len(),
            RowSlices::Sparse(offsets, _, values, columns) => {
                offsets.len() + values.len() + columns
            }
        };
        entries.saturating_mul(self.1.outputs())
    }

    pub fn checked(self) -> asvrg::Result<Dataset<'a>> {
        let Self(rows, targets, weights) = self;
        let data = Dataset::new(rows.checked()?, targets)?;
        weights.map_or(Ok(data), |weights| data.with_weights(weights))
    }
}
