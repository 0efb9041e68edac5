//! Tells the formats apart by their content, and reads any of them whole or in batches.

use std::path::{Path, PathBuf};

use crate::archive::{self, Archive};
use crate::array::{Array, ArrayReader, idx, npy};
use crate::converted::{self, Converted};
use crate::error::{Error, Result};
use crate::notes::Notes;
use crate::options::{ReadOptions, TextFormat};
use crate::schema::{Input, Role};
use crate::source::Source;
use crate::sparse::SparseRows;
use crate::sparse::libsvm::{Libsvm, LibsvmReader, is_libsvm};
use crate::sparse::npz::{NpzReader, is_sparse_matrix};
use crate::table::csv::CsvReader;
use crate::table::number::is_number;
use crate::table::parquet::ParquetReader;
use crate::table::{Table, ends_with_totals};
use crate::text::Blocks;

const TOTALS: &str = "left out the last row, which holds totals";

/// Rows of a file, before their columns have been given a meaning. There is at least one.
pub(crate) enum Data {
    Array(Array),
    Sparse(SparseRows),
    Libsvm(Libsvm),
    Table(Table),
    /// A whole file whose columns have their meaning already.
    Converted(Box<Converted>),
}

impl Data {
    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Array(array) => array.rows(),
            Self::Sparse(rows) | Self::Libsvm(Libsvm { rows, .. }) => rows.rows(),
            Self::Table(table) => table.rows(),
            Self::Converted(file) => file.examples.features.rows(),
        }
    }

    pub(crate) fn as_table(&self) -> Option<&Table> {
        match self {
            Self::Table(table) => Some(table),
            _ => None,
        }
    }

    /// Keeps the rows whose flag is set. They come from `path`.
    pub(crate) fn retain_rows(&mut self, keep: &[bool], path: &Path) -> Result<()> {
        match self {
            _ if !keep.contains(&false) => {}
            Self::Array(array) => {
                (array.retain_rows(keep)).map_err(|cause| Error::read(path, cause))?
            }
            Self::Sparse(rows) | Self::Libsvm(Libsvm { rows, .. }) => rows.retain_rows(keep),
            Self::Table(table) => table.retain_rows(keep),
            // Each of its rows has a target.
            Self::Converted(_) => {}
        }
        Ok(())
    }

    fn keep_first(&mut self, rows: usize, path: &Path) -> Result<()> {
        self.retain_rows(
            &Vec::from_iter((0..self.rows()).map(|row| row < rows)),
            path,
        )
    }
}

/// What the caller knows of a text file, which settles cases that its content leaves open.
#[derive(Default)]
pub(crate) struct Expected<'a> {
    /// Names that a header would hold.
    pub names: Vec<&'a str>,
    /// Whether the training file had no header.
    pub no_header: bool,
    /// If so, where it had text, which says nothing about a header even above numbers.
    pub text_columns: Vec<usize>,
    /// Whether the training file was sparse.
    pub libsvm: bool,
    /// Whether a row of empty cells counts, as it does where each row is owed a prediction.
    pub every_row: bool,
    /// Whether an earlier pass over the file has found decimal commas.
    pub decimal_commas: bool,
}

impl<'a> Expected<'a> {
    /// A column given by number says nothing about a header.
    pub(crate) fn names(names: &'a [String]) -> Self {
        let names = names.iter().map(String::as_str);
        Self {
            names: names.filter(|name| !is_number(name)).collect(),
            ..Self::default()
        }
    }

    /// For a file like the one that gave this `input`.
    pub(crate) fn like(input: &'a Input) -> Self {
        let no_header = !input.header && !input.columns.is_empty();
        let names = input.feature_columns().map(|(column, _)| &*column.name);
        let has_text = |&column: &usize| {
            no_header && matches!(input.columns[column].role, Role::Category { .. })
        };
        Self {
            names: names.filter(|_| input.header).collect(),
            no_header,
            text_columns: (0..input.columns.len()).filter(has_text).collect(),
            libsvm: input.sparse && input.columns.is_empty(),
            ..Self::default()
        }
    }
}

/// An input with any zip archive around it taken off.
pub(crate) enum Opened {
    Stream(Source),
    SparseMatrix(Archive),
}

impl Opened {
    pub(crate) fn new(mut source: Source, path: &Path) -> Result<Self> {
        // A sparse matrix is an archive itself, so there may be two.
        for _ in 0..2 {
            if source.signature().starts_with(archive::SIGNATURE) {
                source = match Archive::new(source, path)? {
                    archive if is_sparse_matrix(&archive) => {
                        return Ok(Self::SparseMatrix(archive));
                    }
                    archive => archive.into_single()?,
                };
            }
        }
        Ok(Self::Stream(source))
    }
}

enum Format {
    Array(ArrayReader),
    Npz(Box<NpzReader>),
    Libsvm(LibsvmReader),
    Csv(CsvReader),
    Parquet(ParquetReader),
    Converted(Option<Box<Converted>>),
}

/// An open file of any format.
pub(crate) struct DataFile {
    path: PathBuf,
    format: Format,
    threads: usize,
    rows_read: usize,
    most_rows: usize,
    pub notes: Notes,
}

impl DataFile {
    pub(crate) fn open(
        path: &Path,
        options: &ReadOptions,
        expected: &Expected<'_>,
    ) -> Result<Self> {
        Self::new(Source::open(path)?, path, options, expected)
    }

    /// `path` is what messages call the `source`.
    pub(crate) fn new(
        source: Source,
        path: &Path,
        options: &ReadOptions,
        expected: &Expected<'_>,
    ) -> Result<Self> {
        let mut notes = Notes::default();
        let format = match Opened::new(source, path)? {
            Opened::SparseMatrix(archive) => Format::Npz(NpzReader::new(archive)?.into()),
            Opened::Stream(source) => open_stream(source, path, options, expected, &mut notes)?,
        };
        Ok(Self {
            path: path.into(),
            format,
            threads: options.threads(),
            rows_read: 0,
            most_rows: usize::MAX,
            notes,
        })
    }

    /// Whether the file holds bytes in three or more dimensions.
    pub(crate) fn is_image(&self) -> bool {
        matches!(&self.format, Format::Array(reader) if reader.is_image())
    }

    pub(crate) fn is_csv(&self) -> bool {
        matches!(self.format, Format::Csv(_))
    }

    /// Makes the reading end after so many `rows`, as an earlier pass has found totals there.
    pub(crate) fn stop_before_totals(&mut self, rows: usize) {
        self.most_rows = rows;
        self.notes.remark(TOTALS);
    }

    /// All the rows, to learn from or to score.
    pub(crate) fn read_all(&mut self) -> Result<Data> {
        let mut data = self.read(usize::MAX)?.ok_or_else(|| self.no_rows())?;
        if let Some(table) = data.as_table().filter(|_| self.is_csv())
            && ends_with_totals(table, &|visit| {
                visit(table);
                Ok(())
            })?
        {
            data.keep_first(data.rows() - 1, &self.path)?;
            self.notes.remark(TOTALS);
        }
        // These rows are final, so nothing else would use that memory before the fit's peak.
        if let Data::Libsvm(_) = data {
            crate::mapping::release_freed_blocks();
        }
        Ok(data)
    }

    /// The next few megabytes of rows. `None` at the end, unless the file has no rows at all.
    pub(crate) fn read_batch(&mut self) -> Result<Option<Data>> {
        const BYTES_PER_THREAD: usize = 1 << 20;
        match self.read(self.threads.saturating_mul(BYTES_PER_THREAD))? {
            None if self.rows_read == 0 => Err(self.no_rows()),
            batch => Ok(batch),
        }
    }

    fn no_rows(&self) -> Error {
        let problem = match self.format {
            Format::Csv(_) => "the file has a header but no rows (--header overrides)",
            _ => "the file has no rows",
        };
        Error::content(&self.path, problem)
    }

    /// The rows of about so many `bytes`.
    fn read(&mut self, bytes: usize) -> Result<Option<Data>> {
        let threads = self.threads;
        loop {
            let data = match &mut self.format {
                Format::Array(reader) => reader.read(bytes)?.map(Data::Array),
                Format::Npz(reader) => reader.read(bytes)?.map(Data::Sparse),
                Format::Libsvm(reader) => reader.read(bytes, threads)?.map(Data::Libsvm),
                Format::Csv(reader) => reader
                    .read(bytes, threads, &mut self.notes)?
                    .map(Data::Table),
                Format::Parquet(reader) => reader.read(bytes, threads)?.map(Data::Table),
                Format::Converted(file) => file.take().map(Data::Converted),
            };
            let Some(mut data) = data else {
                return Ok(None);
            };
            if data.rows() > self.most_rows - self.rows_read {
                data.keep_first(self.most_rows - self.rows_read, &self.path)?;
            }
            self.rows_read += data.rows();
            if data.rows() > 0 {
                return Ok(Some(data));
            }
        }
    }
}

fn open_stream(
    mut source: Source,
    path: &Path,
    options: &ReadOptions,
    expected: &Expected<'_>,
    notes: &mut Notes,
) -> Result<Format> {
    let header = match source.signature() {
        start if start.starts_with(npy::SIGNATURE) => npy::read_header(&mut source, path)?,
        start if idx::has_signature(start) => idx::read_header(&mut source, path)?,
        start if start.starts_with(converted::SIGNATURE) => {
            let file = Converted::open(source.rest(path)?, path, options.threads())?;
            return Ok(Format::Converted(Some(file.into())));
        }
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            return ParquetReader::new(source.rest(path)?, path, options).map(Format::Parquet);
        }
        _ => return open_text(source, path, options, expected, notes),
    };
    ArrayReader::new(source, header, path).map(Format::Array)
}

fn open_text(
    source: Source,
    path: &Path,
    options: &ReadOptions,
    expected: &Expected<'_>,
    notes: &mut Notes,
) -> Result<Format> {
    let mut blocks = Blocks::new(source, options.encoding.as_deref(), path)?;
    let first = blocks
        .next()
        .unwrap_or_else(|| Err(Error::content(path, "the file is empty")))?;
    let libsvm = match options.format {
        Some(format) => format == TextFormat::Libsvm,
        None => options.delimiter.is_none() && is_libsvm(&first, expected.libsvm),
    };
    if libsvm {
        blocks.put_back(first);
        LibsvmReader::new(blocks, path).map(Format::Libsvm)
    } else {
        CsvReader::new(first, blocks, path, options, expected, notes).map(Format::Csv)
    }
}
