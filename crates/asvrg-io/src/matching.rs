//! Reads later files, for validation, scoring or prediction, the way the training file was read.

use std::path::{Path, PathBuf};

use crate::data_file::{Data, DataFile, Expected};
use crate::encoder;
use crate::error::{Error, Result, counted};
use crate::examples::{DataSource, Examples, Features, Storage};
use crate::labels;
use crate::lineup::{Lineup, feature_positions};
use crate::notes::{Event, Notes};
use crate::options::ReadOptions;
use crate::schema::{Input, Role, Schema, Target};
use crate::sparse::libsvm::Libsvm;
use crate::table::Table;

/// Rows to predict for, a few megabytes at a time. A converted file is one mapped batch.
pub struct FeatureReader {
    file: DataFile,
    matcher: Matcher,
}

impl FeatureReader {
    /// Opens a file for a model with this `input`.
    ///
    /// # Errors
    /// If the file cannot be read, or is of no known format.
    pub fn open(path: &Path, options: &ReadOptions, input: &Input) -> Result<Self> {
        let expected = Expected {
            every_row: true,
            ..Expected::like(input)
        };
        Ok(Self {
            file: DataFile::open(path, options, &expected)?,
            matcher: Matcher::new(path, options, input),
        })
    }

    /// The next rows, or `None` at the end.
    ///
    /// # Errors
    /// If the file has no rows at all, lacks a feature of the model, or has a bad row.
    pub fn next_batch(&mut self) -> Result<Option<Features>> {
        let data = self.next_data()?;
        (data.map(|data| self.matcher.encode(data, &mut self.file.notes))).transpose()
    }

    /// What the user should hear about the rows that have been read.
    pub fn notes(&self) -> Vec<String> {
        self.file.notes.lines(&self.matcher.path)
    }

    pub(crate) fn next_data(&mut self) -> Result<Option<Data>> {
        let data = self.file.read_batch()?;
        data.map(|data| self.matcher.as_in_training(data))
            .transpose()
    }
}

/// Reads rows and their targets. Unless `source` says where the targets are, they are in the
/// same columns as in training.
///
/// # Errors
/// If a file cannot be read, or lacks a feature or a target of the model.
pub fn read_examples(source: &DataSource<'_>, schema: &Schema) -> Result<Examples> {
    let Schema { input, target } = schema;
    let mut file = DataFile::open(source.path, source.options, &Expected::like(input))?;
    let mut matcher = Matcher::new(source.path, source.options, input);
    let mut data = match file.read_all()? {
        Data::Converted(converted) => return converted.for_scoring(source, schema),
        data => matcher.as_in_training(data)?,
    };
    let label_file = labels::read_file(source, &target.names, &data)?;
    let columns = matcher.find_targets(&data, source, target)?;
    let raw = match label_file.as_ref().zip(source.labels) {
        Some((labels, path)) => labels::in_file(labels, path, &target.names)?,
        None => labels::in_data(&data, columns.as_deref())?
            .ok_or_else(|| labels::none_to_score(source.path))?,
    };
    let encoded = raw.encode_all(target, &mut file.notes)?;
    data.retain_rows(&encoded.keep, source.path)?;
    Ok(Examples {
        features: matcher.encode(data, &mut file.notes)?,
        targets: encoded.values,
        weights: None,
        unseen: encoded.unseen,
        notes: file.notes.lines(source.path),
    })
}

/// Makes a model's input of the batches of one file.
pub(crate) struct Matcher {
    path: PathBuf,
    /// A copy, in which the first batch settles what the training file left open.
    input: Input,
    /// Columns of a table that the user has named as its targets.
    named_targets: Vec<usize>,
    is_training_file: bool,
    threads: usize,
}

impl Matcher {
    pub(crate) fn new(path: &Path, options: &ReadOptions, input: &Input) -> Self {
        let mut input = input.clone();
        input.index_base = options.index_base.or(input.index_base);
        for column in &mut input.columns {
            if let (Role::Date(date), Some(format)) = (&mut column.role, &options.date_format) {
                date.spelling.format = Some(format.clone());
                date.spelling.order = None;
            }
        }
        Self {
            path: path.into(),
            input,
            named_targets: Vec::new(),
            is_training_file: false,
            threads: options.threads(),
        }
    }

    /// For the very file that gave the `input`.
    pub(crate) fn of_training_file(source: &DataSource<'_>, input: &Input) -> Self {
        let as_settled = ReadOptions {
            threads: source.options.threads,
            ..ReadOptions::default()
        };
        Self {
            is_training_file: true,
            ..Self::new(source.path, &as_settled, input)
        }
    }

    /// A model that was trained on a table takes an array for a table without a header.
    pub(crate) fn as_in_training(&self, data: Data) -> Result<Data> {
        match data {
            _ if self.input.columns.is_empty() => Ok(data),
            Data::Table(_) | Data::Converted(_) => Ok(data),
            Data::Array(array) => Table::from_array(&array, &self.path).map(Data::Table),
            Data::Sparse(_) | Data::Libsvm(_) => Err(Error::content(
                &self.path,
                "the model was trained on a table, and cannot take sparse rows; give CSV or Parquet",
            )),
        }
    }

    /// The columns of `data` that hold the targets, if it is a table and no other file does.
    pub(crate) fn find_targets(
        &mut self,
        data: &Data,
        source: &DataSource<'_>,
        target: &Target,
    ) -> Result<Option<Vec<usize>>> {
        let Some(table) = data.as_table().filter(|_| source.labels.is_none()) else {
            return Ok(None);
        };
        if source.targets.is_empty() {
            return Lineup::new(table, &self.input, &[])?.targets(&target.names);
        }
        self.named_targets = table.columns(source.targets)?;
        Ok(Some(self.named_targets.clone()))
    }

    /// `data` has been through [`Self::as_in_training`].
    pub(crate) fn encode(&mut self, data: Data, notes: &mut Notes) -> Result<Features> {
        let features = self.input.features;
        let storage = match data {
            Data::Converted(file) => return file.for_prediction(&self.input),
            Data::Array(array) => Storage::Dense(array),
            Data::Sparse(rows) => Storage::Sparse(rows),
            Data::Libsvm(file) => {
                let base = self
                    .input
                    .index_base
                    .map_or_else(|| evident_base(&file, features, &self.path), Ok)?;
                self.input.index_base = Some(base);
                let mut rows = file.into_rows(base)?;
                notes.count(Event::ExtraFeature, rows.resize(features), None);
                Storage::Sparse(rows)
            }
            Data::Table(table) => self.encode_table(table, notes)?,
        };
        let found = match &storage {
            Storage::Dense(array) => array.columns,
            Storage::Sparse(rows) => rows.columns,
        };
        if found != features {
            let expected = counted(features, "feature");
            return Err(Error::content(
                &self.path,
                format!("expected {expected} in a row as in training, found {found}"),
            ));
        }
        Ok(Features::new(&self.path, storage, self.input.scale))
    }

    fn encode_table(&mut self, table: Table, notes: &mut Notes) -> Result<Storage> {
        if self.input.header && !table.has_header {
            notes.remark("no header, so the columns are taken in the order of the training file");
        }
        let columns = if self.is_training_file {
            feature_positions(&self.input)
        } else {
            Lineup::new(&table, &self.input, &self.named_targets)?.features()?
        };
        if self.input.columns.is_empty() {
            table.to_array(&columns).map(Storage::Dense)
        } else {
            encoder::apply(table, &columns, &mut self.input, self.threads, notes)
        }
    }
}

/// For a model that has never seen LIBSVM: the base under which alone the indices fit.
fn evident_base(file: &Libsvm, features: usize, path: &Path) -> Result<u32> {
    match file.lowest_base() {
        1 if file.rows.columns != features + 1 => {
            let problem = "the model was not trained on LIBSVM, and the indices could count from \
                           0 or from 1; pass --index-base";
            Err(Error::content(path, problem))
        }
        base => Ok(base),
    }
}
