//! A shard that owns its rows, so that it can stay on a worker from one call to the next.

use asvrg::{Elements, Error, Result, Targets};
use numpy::prelude::*;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::data::{DataArrays, DataSlices, RowSlices};
use crate::error::from_library;
use crate::model::shaped;

type Borrowed<'a> = asvrg::cluster::Shard<'a>;

self_cell::self_cell!(
    struct Held {
        owner: Joined,
        #[not_covariant]
        dependent: Borrowed,
    }
);

enum Store {
    U8(Vec<u8>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Sparse(Vec<u64>, Vec<u32>, Vec<f32>),
}

/// Blocks of rows, end to end.
struct Joined {
    store: Store,
    columns: usize,
    /// The kind of the targets, which are in `labels` or in `values`.
    kind: Targets<'static>,
    labels: Vec<u32>,
    values: Vec<f64>,
    weights: Option<Vec<f64>>,
}

/// One part of every block, end to end.
fn join<'a, T: Copy + 'a>(
    blocks: &[DataSlices<'a>],
    part: impl Fn(&DataSlices<'a>) -> Option<&'a [T]>,
) -> Result<Vec<T>> {
    let parts: Option<Vec<_>> = blocks.iter().map(part).collect();
    let unlike = || Error::Data("the blocks of a shard differ in their type or width".into());
    parts.map(|parts| parts.concat()).ok_or_else(unlike)
}

/// The labels and the values of some targets, and then those of the same kind with other ones.
fn exchange<'a, 'b>(
    targets: Targets<'a>,
    (labels, values): (&'b [u32], &'b [f64]),
) -> (&'a [u32], &'a [f64], Targets<'b>) {
    match targets {
        Targets::Classes {
            labels: own,
            classes,
        } => (own, &[], Targets::Classes { labels, classes }),
        Targets::Labels {
            values: own,
            outputs,
        } => (&[], own, Targets::Labels { values, outputs }),
        Targets::Values {
            values: own,
            outputs,
        } => (&[], own, Targets::Values { values, outputs }),
        Targets::Counts {
            values: own,
            outputs,
        } => (&[], own, Targets::Counts { values, outputs }),
    }
}

impl Joined {
    fn new(blocks: &[DataSlices]) -> Result<Self> {
        let Some(DataSlices(rows, targets, weights)) = blocks.first() else {
            return Err(Error::Data("there are no rows".into()));
        };
        let (RowSlices::Dense(_, columns) | RowSlices::Sparse(.., columns)) = *rows;
        macro_rules! dense {
            ($type:ident) => {
                Store::$type(join(blocks, |block| match block.0 {
                    RowSlices::Dense(Elements::$type(cells), width) if width == columns => {
                        Some(cells)
                    }
                    _ => None,
                })?)
            };
        }
        let store = match rows {
            RowSlices::Dense(Elements::U8(_), _) => dense!(U8),
            RowSlices::Dense(Elements::F32(_), _) => dense!(F32),
            RowSlices::Dense(Elements::F64(_), _) => dense!(F64),
            RowSlices::Sparse(..) => Self::join_sparse(blocks, columns)?,
        };
        Ok(Self {
            store,
            columns,
            kind: exchange(*targets, (&[], &[])).2,
            labels: join(blocks, |block| Some(exchange(block.1, (&[], &[])).0))?,
            values: join(blocks, |block| Some(exchange(block.1, (&[], &[])).1))?,
            weights: weights.map(|_| join(blocks, |block| block.2)).transpose()?,
        })
    }

    fn join_sparse(blocks: &[DataSlices], columns: usize) -> Result<Store> {
        let used = |offsets: &[u64]| Some(*offsets.first()? as usize..*offsets.last()? as usize);
        macro_rules! entries {
            ($pattern:pat => $offsets:ident, $part:ident, $width:ident) => {
                join(blocks, |block| match block.0 {
                    $pattern if $width == columns => $part.get(used($offsets)?),
                    _ => None,
                })?
            };
        }
        let indices = entries!(RowSlices::Sparse(offsets, part, _, width) => offsets, part, width);
        let values = entries!(RowSlices::Sparse(offsets, _, part, width) => offsets, part, width);
        let mut all = vec![0u64];
        for block in blocks {
            if let (RowSlices::Sparse([first, ends @ ..], ..), Some(&start)) = (block.0, all.last())
            {
                // Offsets that are out of order stay so, and are refused with the whole.
                all.extend(
                    ends.iter()
                        .map(|end| end.wrapping_sub(*first).wrapping_add(start)),
                );
            }
        }
        Ok(Store::Sparse(all, indices, values))
    }

    fn lend(&self) -> DataSlices<'_> {
        let rows = match &self.store {
            Store::U8(cells) => RowSlices::Dense(cells.into(), self.columns),
            Store::F32(cells) => RowSlices::Dense(cells.into(), self.columns),
            Store::F64(cells) => RowSlices::Dense(cells.into(), self.columns),
            Store::Sparse(offsets, indices, values) => {
                RowSlices::Sparse(offsets, indices, values, self.columns)
            }
        };
        let targets = exchange(self.kind, (&self.labels, &self.values)).2;
        DataSlices(rows, targets, self.weights.as_deref())
    }

    /// A copy as one block.
    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        fn table<'py, T: numpy::Element + Clone>(
            py: Python<'py>,
            cells: &[T],
            columns: usize,
        ) -> PyResult<Bound<'py, PyAny>> {
            shaped(py, cells.to_vec(), [cells.len() / columns, columns]).map(Bound::into_any)
        }
        let rows = match &self.store {
            Store::U8(cells) => table(py, cells, self.columns),
            Store::F32(cells) => table(py, cells, self.columns),
            Store::F64(cells) => table(py, cells, self.columns),
            Store::Sparse(offsets, indices, values) => (
                offsets.to_pyarray(py),
                indices.to_pyarray(py),
                values.to_pyarray(py),
                self.columns,
            )
                .into_bound_py_any(py),
        }?;
        let numbers =
            |task| (table(py, &self.values, self.kind.outputs())?, task).into_bound_py_any(py);
        let targets = match self.kind {
            Targets::Classes { classes, .. } => {
                (self.labels.to_pyarray(py), classes).into_bound_py_any(py)
            }
            Targets::Labels { .. } => numbers("multilabel"),
            Targets::Values { .. } => numbers("regression"),
            Targets::Counts { .. } => numbers("poisson"),
        }?;
        let weights = self.weights.as_ref().map(|weights| weights.to_pyarray(py));
        (rows, targets, weights).into_bound_py_any(py)
    }
}

#[pyclass(frozen, module = "asvrg._asvrg")]
pub struct Shard {
    held: Held,
    index: usize,
    threads: usize,
}

#[pymethods]
impl Shard {
    #[new]
    fn new(
        py: Python<'_>,
        blocks: Vec<DataArrays<'_>>,
        index: usize,
        threads: usize,
    ) -> PyResult<Self> {
        let blocks = blocks
            .iter()
            .map(DataArrays::lend)
            .collect::<PyResult<Vec<_>>>()?;
        let held = py.detach(|| {
            Held::try_new(Joined::new(&blocks)?, |joined| {
                Ok(Borrowed::new(joined.lend().checked()?, index, threads))
            })
        });
        Ok(Self {
            held: held.map_err(from_library)?,
            index,
            threads,
        })
    }

    fn answer(&self, py: Python<'_>, brief: &[u8], request: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| {
            self.held
                .with_dependent(|_, shard| shard.answer(brief, request))
        })
        .map_err(from_library)
    }

    /// Dask moves tasks to where their largest inputs are.
    fn __sizeof__(&self) -> usize {
        let Joined {
            store,
            labels,
            values,
            weights,
            ..
        } = self.held.borrow_owner();
        let rows = match store {
            Store::U8(cells) => cells.len(),
            Store::F32(cells) => size_of_val(&cells[..]),
            Store::F64(cells) => size_of_val(&cells[..]),
            Store::Sparse(offsets, indices, _) => {
                size_of_val(&offsets[..]) + 2 * size_of_val(&indices[..])
            }
        };
        let weights = weights.as_deref().unwrap_or_default();
        rows + size_of_val(&labels[..]) + size_of_val(&values[..]) + size_of_val(weights)
    }

    /// A copy of the rows as one block, the index and the threads.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, usize, usize)> {
        let block = self.held.borrow_owner().to_python(py)?;
        Ok((block, self.index, self.threads))
    }
}
