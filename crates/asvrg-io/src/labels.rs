//! Finds the targets and the weights that go with some rows.

use std::path::Path;

use crate::data_file::{Data, DataFile, Expected};
use crate::error::{Error, Result, counted, shown};
use crate::examples::DataSource;
use crate::target::RawTargets;

/// Reads the file of labels for `data`, if `source` has one. `names` are the columns to expect.
pub(crate) fn read_file(
    source: &DataSource<'_>,
    names: &[String],
    data: &Data,
) -> Result<Option<Data>> {
    let read = |path| {
        let labels = DataFile::open(path, source.options, &Expected::names(names))?.read_all()?;
        expect_one_each(path, labels.rows(), "label", data.rows(), source.path).map(|()| labels)
    };
    source.labels.map(read).transpose()
}

/// The targets in a file of labels. Its columns are put in the order of `names` if it has them all.
pub(crate) fn in_file<'a>(
    labels: &'a Data,
    path: &'a Path,
    names: &[String],
) -> Result<RawTargets<'a>> {
    let refuse = |problem| Err(Error::content(path, problem));
    match labels {
        Data::Libsvm(file) => RawTargets::from_table(&file.labels, vec![0]),
        Data::Array(array) => RawTargets::from_array(array, path),
        Data::Table(table) => match table.columns(names) {
            Ok(columns) if table.has_header && !columns.is_empty() => {
                RawTargets::from_table(table, columns)
            }
            _ => RawTargets::from_table(table, table.data_columns()),
        },
        Data::Sparse(_) => refuse("labels cannot be sparse; save them after .toarray()"),
        Data::Converted(_) => refuse("labels cannot come from a converted file"),
    }
}

/// The targets that `data` has of its own: the labels of LIBSVM, or these `columns` of a table.
pub(crate) fn in_data<'a>(
    data: &'a Data,
    columns: Option<&[usize]>,
) -> Result<Option<RawTargets<'a>>> {
    match (data, columns) {
        (Data::Libsvm(file), _) => RawTargets::from_table(&file.labels, vec![0]).map(Some),
        (Data::Table(table), Some(columns)) => {
            RawTargets::from_table(table, columns.into()).map(Some)
        }
        _ => Ok(None),
    }
}

pub(crate) fn none_to_learn(path: &Path) -> Error {
    let problem = "only a table has named columns; give the targets with --labels FILE";
    Error::content(path, problem)
}

pub(crate) fn none_to_score(path: &Path) -> Error {
    let problem = "the file has no targets to score against; give a file of them with --labels \
                   (in train: --validation-labels or --test-labels)";
    Error::content(path, problem)
}

/// Those in a file of weights.
pub(crate) fn weights(file: &Data, path: &Path) -> Result<Vec<f64>> {
    let found = match file {
        Data::Array(array) if array.columns == 1 => return Ok(array.values.clone().into_f64()),
        Data::Array(array) => array.columns.to_string(),
        Data::Table(table) => match table.data_columns()[..] {
            [column] => return Ok(table.to_array(&[column])?.values.into_f64()),
            ref columns => columns.len().to_string(),
        },
        Data::Sparse(_) | Data::Libsvm(_) => "sparse rows".to_owned(),
        Data::Converted(_) => "a converted file".to_owned(),
    };
    let problem = format!("expected one column of weights, found {found}");
    Err(Error::content(path, problem))
}

/// The weights in a `column` of the data, if it is a table and has one.
pub(crate) fn weights_in(data: &Data, column: Option<usize>) -> Result<Option<Vec<f64>>> {
    let read = |(table, column): (&crate::table::Table, _)| {
        Ok(table.to_array(&[column])?.values.into_f64())
    };
    data.as_table().zip(column).map(read).transpose()
}

/// Refuses a `companion` file that has not got the `rows` of the data at `path`.
pub(crate) fn expect_one_each(
    companion: &Path,
    found: usize,
    noun: &str,
    rows: usize,
    path: &Path,
) -> Result<()> {
    if found == rows {
        return Ok(());
    }
    let (expected, data) = (counted(rows, noun), shown(path));
    Err(Error::content(
        companion,
        format!("expected {expected}, one for each row of {data}, found {found}"),
    ))
}
