//! Data in memory or in a mapped file, in the form that the library borrows.

use std::ops::Range;
use std::path::{Path, PathBuf};

use asvrg::{Csr, Dataset, Matrix, Rows, Targets};

use crate::array::{Array, Values};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::limits::is_large;
use crate::options::ReadOptions;
use crate::schema::{Target, Task};
use crate::sparse::SparseRows;

/// Where to find rows and their targets.
#[derive(Clone, Copy, Debug)]
pub struct DataSource<'a> {
    /// The file of features; `-` is standard input.
    pub path: &'a Path,
    /// A file with the targets, one row for each row of features.
    pub labels: Option<&'a Path>,
    /// Otherwise, the names of the target columns in `path`.
    pub targets: &'a [String],
    /// Overrides for what is detected.
    pub options: &'a ReadOptions,
}

/// The numbers of some rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// From an array or a narrow table.
    Dense(Array),
    /// From LIBSVM, NPZ or a table with many categories.
    Sparse(SparseRows),
}

/// Rows of model input.
#[derive(Debug)]
pub struct Features {
    path: PathBuf,
    storage: Storage,
    /// Applied to dense rows as they are read, so that bytes stay bytes.
    scale: f64,
    is_paged: bool,
}

impl Features {
    pub(crate) fn new(path: &Path, mut storage: Storage, scale: f64) -> Self {
        if let Storage::Sparse(rows) = &mut storage
            && scale != 1.0
        {
            rows.values
                .to_mut()
                .iter_mut()
                .for_each(|value| *value = (f64::from(*value) * scale) as f32);
        }
        let is_paged = matches!(&storage, Storage::Dense(Array { values, .. })
            if values.is_mapped() && is_large(values.as_bytes().len()));
        Self {
            is_paged,
            ..Self::converted(path, storage, scale)
        }
    }

    /// The rows of a converted file. Sparse ones have been scaled.
    pub(crate) fn converted(path: &Path, storage: Storage, scale: f64) -> Self {
        Self {
            path: path.into(),
            storage,
            scale,
            is_paged: true,
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the rows are in a file that may not fit in memory. They are then best read in long
    /// stretches, and little should be kept for each.
    pub fn is_paged(&self) -> bool {
        self.is_paged
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.storage {
            Storage::Dense(array) => array.rows(),
            Storage::Sparse(rows) => rows.rows(),
        }
    }

    /// The numbers. Dense ones have yet to be scaled.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Gives up the numbers, as [`storage`](Self::storage) shows them.
    pub fn into_storage(self) -> Storage {
        self.storage
    }

    /// The scaled rows, without a copy.
    ///
    /// # Errors
    /// If the library refuses them.
    pub fn borrowed(&self) -> Result<Rows<'_>> {
        self.borrowed_rows(0..self.rows())
    }

    /// Some of the scaled rows, without a copy.
    ///
    /// # Errors
    /// If the library refuses them.
    ///
    /// # Panics
    /// If `range` reaches past the last row.
    pub fn borrowed_rows(&self, range: Range<usize>) -> Result<Rows<'_>> {
        match &self.storage {
            Storage::Dense(Array { values, columns }) => match values {
                Values::U8(values) => Matrix::new(&values[..], *columns),
                Values::F32(values) => Matrix::new(&values[..], *columns),
                Values::F64(values) => Matrix::new(&values[..], *columns),
            }
            .map(|matrix| Rows::Dense(matrix.slice_rows(range).scaled(self.scale))),
            Storage::Sparse(rows) => {
                let offsets = &rows.offsets[range.start..=range.end];
                Csr::new(offsets, &rows.indices, &rows.values, rows.columns).map(Rows::Sparse)
            }
        }
        .map_err(|cause| self.blame(cause))
    }

    /// Adds the name of the file to an error of the library, if that is about the data.
    pub fn blame(&self, cause: asvrg::Error) -> Error {
        match cause {
            asvrg::Error::Data(problem) => Error::content(&self.path, problem),
            other => Error::Library(other),
        }
    }
}

/// Encoded targets, row by row.
#[derive(Clone, Debug, PartialEq)]
pub enum TargetValues {
    /// Positions in [`Target::classes`].
    Classes(Buffer<u32>),
    /// One number for each of [`Target::names`].
    Numbers(Buffer<f64>),
}

/// Rows of model input with their targets.
#[derive(Debug)]
pub struct Examples {
    /// The input.
    pub features: Features,
    /// What should be predicted from it.
    pub targets: TargetValues,
    /// One for each row.
    pub weights: Option<Buffer<f64>>,
    /// Rows left out because training never saw their class.
    pub unseen: usize,
    /// What the user should hear about the way that the file was read.
    pub notes: Vec<String>,
}

impl Examples {
    /// The rows and targets as the library takes them, without a copy.
    ///
    /// # Errors
    /// If the library refuses them, as it does a negative weight.
    pub fn dataset(&self, target: &Target) -> Result<Dataset<'_>> {
        let outputs = target.names.len();
        let targets = match (&self.targets, target.task) {
            (TargetValues::Classes(labels), _) => Targets::Classes {
                labels,
                classes: target.classes.len(),
            },
            (TargetValues::Numbers(values), Task::Multilabel) => {
                Targets::Labels { values, outputs }
            }
            (TargetValues::Numbers(values), Task::Poisson) => Targets::Counts { values, outputs },
            (TargetValues::Numbers(values), _) => Targets::Values { values, outputs },
        };
        let mut dataset = Dataset::new(self.features.borrowed()?, targets);
        if self.features.is_paged {
            dataset = dataset.map(Dataset::in_blocks);
        }
        match &self.weights {
            Some(weights) => dataset.and_then(|dataset| dataset.with_weights(weights)),
            None => dataset,
        }
        .map_err(|cause| self.features.blame(cause))
    }
}
