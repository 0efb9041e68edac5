//! Reads one input several times, a batch at a time.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use crate::data_file::{Data, DataFile, Expected, Opened};
use crate::error::{Error, Result};
use crate::notes::Notes;
use crate::options::ReadOptions;
use crate::output::Output;
use crate::source::Source;
use crate::table::ends_with_totals;

pub(super) struct Passes<'a> {
    pub path: &'a Path,
    /// The input if it is a plain file, and otherwise an unpacked copy.
    file: File,
    options: &'a ReadOptions,
    expected: Expected<'a>,
    /// The rows before any row of totals.
    before_totals: Option<usize>,
}

impl<'a> Passes<'a> {
    /// Any copy goes beside the `output`.
    pub(super) fn new(
        path: &'a Path,
        options: &'a ReadOptions,
        expected: Expected<'a>,
        output: &Output,
    ) -> Result<Self> {
        let copy = |mut source: Source| {
            let (mut file, mut buffer) = (output.scratch_file()?, vec![0; 1 << 18]);
            loop {
                match io::Read::read(&mut source, &mut buffer) {
                    Ok(0) => return Ok(file),
                    Ok(read) => io::Write::write_all(&mut file, &buffer[..read])?,
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Err(cause) => return Err(io::Error::other(Error::read(path, cause))),
                }
            }
        };
        let plain = |source: Source| {
            (source.into_file().or_else(|source| copy(*source)))
                .map_err(|cause| output.blame(cause))
        };
        let mut file = plain(Source::open(path)?)?;
        if let Opened::Stream(unzipped) = Opened::new(from_start(&file, path)?, path)?
            && !unzipped.is_file()
        {
            file = plain(unzipped)?;
        }
        Ok(Self {
            path,
            file,
            options,
            expected,
            before_totals: None,
        })
    }

    /// Starts a pass, which ends any other.
    pub(super) fn open(&self) -> Result<DataFile> {
        let source = from_start(&self.file, self.path)?;
        let mut file = DataFile::new(source, self.path, self.options, &self.expected)?;
        if let Some(rows) = self.before_totals {
            file.stop_before_totals(rows);
        }
        Ok(file)
    }

    /// Shows `visit` every batch, and returns the notes of the reading.
    pub(super) fn each(&self, mut visit: impl FnMut(Data) -> Result<()>) -> Result<Notes> {
        let mut file = self.open()?;
        while let Some(data) = file.read_batch()? {
            if let Data::Converted(_) = data {
                return Err(Error::content(self.path, "the file is converted already"));
            }
            visit(data)?;
        }
        Ok(file.notes)
    }

    /// The first pass, which folds the batches into what `start` makes. It also finds what only a
    /// whole CSV file shows: a row of totals, or decimal commas far down. Then it starts again.
    pub(super) fn first<S>(
        &mut self,
        start: impl Fn() -> S,
        visit: impl Fn(&mut S, &Data) -> Result<()>,
    ) -> Result<S> {
        let is_csv = self.open()?.is_csv();
        loop {
            let (mut state, mut rows, mut had_commas, mut last) = (start(), 0, None, None);
            self.each(|data| {
                visit(&mut state, &data)?;
                rows += data.rows();
                if let (Data::Table(table), true) = (data, is_csv) {
                    had_commas.get_or_insert(table.has_decimal_commas());
                    last = Some(table);
                }
                Ok(())
            })?;
            let Some(last) = last else {
                return Ok(state);
            };
            let scan = |visit: &mut dyn FnMut(&_)| {
                let visit = |data: Data| {
                    data.as_table().map(&mut *visit);
                    Ok(())
                };
                self.each(visit).map(drop)
            };
            if had_commas != Some(last.has_decimal_commas()) {
                self.expected.decimal_commas = true;
            } else if self.before_totals.is_none() && ends_with_totals(&last, &scan)? {
                self.before_totals = Some(rows - 1);
            } else {
                return Ok(state);
            }
        }
    }
}

fn from_start(file: &File, path: &Path) -> Result<Source> {
    let open = || {
        let mut file = file.try_clone()?;
        file.rewind()?;
        Source::of_file(file)
    };
    open().map_err(|cause| Error::read(path, cause))
}
