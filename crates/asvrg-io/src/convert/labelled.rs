//! Batches of rows with their targets and weights, which may be in files of their own.

use std::path::Path;

use super::passes::Passes;
use crate::array::retain_rows;
use crate::data_file::{Data, DataFile};
use crate::error::Result;
use crate::examples::TargetValues;
use crate::labels::{self, expect_one_each};
use crate::notes::Notes;
use crate::schema::Target;
use crate::target::{RawTargets, no_targets};

/// The files of one conversion.
pub(super) struct Inputs<'a> {
    pub data: Passes<'a>,
    pub labels: Option<Passes<'a>>,
    pub weights: Option<Passes<'a>>,
}

/// Where in a table the targets and the weights are, unless they have files of their own.
#[derive(Default)]
pub(super) struct Columns {
    pub targets: Option<Vec<usize>>,
    pub weight: Option<usize>,
}

/// Rows that have a target.
pub(super) struct Batch {
    pub data: Data,
    pub weights: Option<Vec<f64>>,
    /// Those that have been read since the last batch, which may be ahead of the rows.
    pub targets: Vec<TargetValues>,
}

impl Inputs<'_> {
    /// Shows `visit` every batch. Returns the notes, and the rows of a class that `target` lacks.
    pub(super) fn each(
        &self,
        target: &Target,
        columns: &Columns,
        mut visit: impl FnMut(Batch, &mut Notes) -> Result<()>,
    ) -> Result<(Notes, usize)> {
        let mut labels = self.labels.as_ref().map(Companion::new).transpose()?;
        let mut weights = self.weights.as_ref().map(Companion::new).transpose()?;
        let (mut notes, mut targets) = (Notes::default(), Vec::new());
        let (mut rows, mut unseen, mut has_kept) = (0, 0, false);
        let mut reading = self.data.each(|mut data| {
            let mut encode = |raw: RawTargets<'_>| {
                let encoded = raw.encode(target, &mut notes)?;
                unseen += encoded.unseen;
                targets.push(encoded.values);
                Ok(encoded.keep)
            };
            rows += data.rows();
            let keep = match &mut labels {
                Some(file) => file.take(data.rows(), |labels, path| {
                    encode(labels::in_file(labels, path, &target.names)?)
                })?,
                None => {
                    let raw = labels::in_data(&data, columns.targets.as_deref())?;
                    encode(raw.ok_or_else(|| labels::none_to_score(self.data.path))?)?
                }
            };
            let mut from_file = (weights.as_mut())
                .map(|file| file.take(data.rows(), labels::weights))
                .transpose()?;
            // Once a file has run out, the rows are only counted, for the refusal.
            let lengths = [Some(keep.len()), from_file.as_ref().map(Vec::len)];
            if lengths.iter().flatten().any(|&length| length < data.rows()) || !keep.contains(&true)
            {
                return Ok(());
            }
            has_kept = true;
            data.retain_rows(&keep, self.data.path)?;
            from_file
                .iter_mut()
                .for_each(|all| retain_rows(all, 1, &keep));
            let batch = Batch {
                weights: labels::weights_in(&data, columns.weight)?.or(from_file),
                targets: std::mem::take(&mut targets),
                data,
            };
            visit(batch, &mut notes)
        })?;
        let targets_path = self.labels.as_ref().unwrap_or(&self.data).path;
        labels.map_or(Ok(()), |file| file.finish(rows, "label", self.data.path))?;
        weights.map_or(Ok(()), |file| file.finish(rows, "weight", self.data.path))?;
        if !has_kept {
            return Err(no_targets(targets_path, target, unseen));
        }
        reading.extend(notes);
        Ok((reading, unseen))
    }
}

/// A file with something for each row of the data, read as far as the data has been.
struct Companion<'a, T> {
    path: &'a Path,
    file: DataFile,
    ahead: Vec<T>,
    rows: usize,
}

impl<'a, T> Companion<'a, T> {
    fn new(passes: &Passes<'a>) -> Result<Self> {
        Ok(Self {
            path: passes.path,
            file: passes.open()?,
            ahead: Vec::new(),
            rows: 0,
        })
    }

    /// What `read` makes of the next `rows`, or of as many as are left.
    fn take(
        &mut self,
        rows: usize,
        mut read: impl FnMut(&Data, &Path) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        while self.ahead.len() < rows
            && let Some(data) = self.file.read_batch()?
        {
            self.rows += data.rows();
            self.ahead.extend(read(&data, self.path)?);
        }
        Ok(self.ahead.drain(..rows.min(self.ahead.len())).collect())
    }

    /// Checks that it had as many rows as the data at `path`.
    fn finish(mut self, rows: usize, noun: &str, path: &Path) -> Result<()> {
        while let Some(data) = self.file.read_batch()? {
            self.rows += data.rows();
        }
        expect_one_each(self.path, self.rows, noun, rows, path)
    }
}
