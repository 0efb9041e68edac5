//! The command line's model file, its table encoder and its LIBSVM reader.

use std::path::PathBuf;

use asvrg_io::{
    DataSource, FeatureReader, Input, ModelFile, Output, ReadOptions, SparseRows, Storage,
    TargetValues, Task, TextFormat, TrainingChoices, Values, read_training,
};
use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};

use crate::error::from_files;
use crate::model::{Model, shaped};

type Object<'py> = Bound<'py, PyAny>;

#[pyfunction]
pub fn save_model(
    path: PathBuf,
    parts: &Object,
    schema: &Object,
    training: &Object,
) -> PyResult<()> {
    let file = ModelFile {
        model: Model::new(parts)?.0,
        schema: depythonize(schema)?,
        training: depythonize(training)?,
    };
    let save = || file.save(&Output::replacing(&path, &[])?);
    parts.py().detach(save).map(drop).map_err(from_files)
}

/// The model, its schema and what the file says about its training.
#[pyfunction]
pub fn load_model(py: Python<'_>, path: PathBuf) -> PyResult<(Model, Object<'_>, Object<'_>)> {
    let file = py.detach(|| ModelFile::load(&path)).map_err(from_files)?;
    Ok((
        Model(file.model),
        pythonize(py, &file.schema)?,
        pythonize(py, &file.training)?,
    ))
}

/// A CSV file's rows as a model with this `input` takes them, in batches.
#[pyfunction]
pub fn encode_table<'py>(
    path: PathBuf,
    input: &Object<'py>,
    header: bool,
) -> PyResult<Vec<Object<'py>>> {
    let (py, input): (_, Input) = (input.py(), depythonize(input)?);
    let options = ReadOptions {
        format: Some(TextFormat::Csv),
        delimiter: Some(",".into()),
        encoding: Some("utf-8".into()),
        header: Some(header),
        decimal_mark: Some(asvrg_io::DecimalMark::Point),
        ..ReadOptions::default()
    };
    let batches: asvrg_io::Result<Vec<_>> = py.detach(|| {
        let mut reader = FeatureReader::open(&path, &options, &input)?;
        std::iter::from_fn(|| reader.next_batch().transpose()).collect()
    });
    let batches = batches.map_err(from_files)?;
    batches
        .into_iter()
        .map(|batch| to_python(py, batch.into_storage()))
        .collect()
}

/// The rows and the labels.
#[pyfunction]
pub fn load_libsvm(
    py: Python<'_>,
    path: PathBuf,
    index_base: Option<u32>,
    threads: Option<usize>,
) -> PyResult<(Object<'_>, Bound<'_, PyArray1<f64>>)> {
    let options = ReadOptions {
        format: Some(TextFormat::Libsvm),
        index_base,
        threads,
        ..ReadOptions::default()
    };
    let source = DataSource {
        path: &path,
        labels: None,
        targets: &[],
        options: &options,
    };
    // As numbers, the labels keep their values.
    let choices = TrainingChoices {
        task: Some(Task::Regression),
        ..TrainingChoices::default()
    };
    let (_, examples) = py
        .detach(|| read_training(&source, &choices))
        .map_err(from_files)?;
    let TargetValues::Numbers(labels) = examples.targets else {
        return Err(PyValueError::new_err("the labels are not numbers"));
    };
    Ok((
        to_python(py, examples.features.into_storage())?,
        labels.into_vec().into_pyarray(py),
    ))
}

/// An array, or sparse rows as offsets, indices, values and the number of columns.
fn to_python(py: Python<'_>, storage: Storage) -> PyResult<Object<'_>> {
    match storage {
        Storage::Dense(array) => {
            let shape = |len| [len / array.columns, array.columns];
            macro_rules! matrix {
                ($values:ident) => {{
                    let shape = shape($values.len());
                    shaped(py, $values.into_vec(), shape).map(Bound::into_any)
                }};
            }
            match array.values {
                Values::U8(values) => matrix!(values),
                Values::F32(values) => matrix!(values),
                Values::F64(values) => matrix!(values),
            }
        }
        Storage::Sparse(SparseRows {
            offsets,
            indices,
            values,
            columns,
        }) => (
            offsets.into_vec().into_pyarray(py),
            indices.into_vec().into_pyarray(py),
            values.into_vec().into_pyarray(py),
            columns,
        )
            .into_bound_py_any(py),
    }
}
