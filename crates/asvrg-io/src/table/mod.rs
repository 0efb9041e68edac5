//! Tables: named columns of text cells, and rows that know where they came from.
//!
//! Every format becomes the same text, so a column means the same whichever file it is in.

mod cells;
pub(crate) mod csv;
pub(crate) mod date;
mod decimal;
mod dictionary;
pub(crate) mod number;
pub(crate) mod parquet;
mod per_row;
mod spelling;
mod totals;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::array::{Array, Values};
use crate::error::{Error, Result, listed, quoted};
use crate::limits::{MOST_COLUMNS, require_memory, zeros};
pub(crate) use cells::{Cells, Chunk};
pub(crate) use dictionary::Dictionary;
use number::{Marks, NumberReader, Problem, is_number, may_group_by_points};
pub(crate) use per_row::PerRow;
pub(crate) use spelling::{canonical, normalised};
pub(crate) use totals::ends_with_totals;

/// A rectangle of text cells, stored in chunks of rows.
#[derive(Clone)]
pub(crate) struct Table {
    path: PathBuf,
    names: Vec<String>,
    /// The columns that go by each normalised name.
    columns_by_name: HashMap<String, Vec<usize>>,
    pub has_header: bool,
    /// What messages call the place of a row.
    unit: &'static str,
    marks: Marks,
    /// Semicolons are the delimiter where points group thousands.
    has_semicolons: bool,
    /// Columns of lists or records, whose cells have been left empty.
    nested: Vec<usize>,
    /// Each with the number of its first row.
    chunks: Vec<(usize, Chunk)>,
    rows: usize,
    bytes: usize,
    bytes_checked: usize,
}

impl Table {
    /// A table with no rows yet. Without a header, the columns are numbered from 1.
    pub(crate) fn new(
        path: &Path,
        width: usize,
        header: Option<&[impl AsRef<str>]>,
        unit: &'static str,
    ) -> Result<Self> {
        if width > MOST_COLUMNS {
            let problem = format!(
                "{width} columns are past the limit of {MOST_COLUMNS}; use LIBSVM, NPY or NPZ"
            );
            return Err(Error::content(path, problem));
        }
        let name = |column: usize| match header.map(|names| names[column].as_ref()) {
            Some("") => unnamed(column),
            Some(name) => name.to_owned(),
            None => (column + 1).to_string(),
        };
        let names: Vec<String> = (0..width).map(name).collect();
        let mut columns_by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (column, name) in names.iter().enumerate() {
            columns_by_name
                .entry(normalised(name))
                .or_default()
                .push(column);
        }
        Ok(Self {
            path: path.into(),
            names,
            columns_by_name,
            has_header: header.is_some(),
            unit,
            marks: Marks::Unknown,
            has_semicolons: false,
            nested: Vec::new(),
            chunks: Vec::new(),
            rows: 0,
            bytes: 0,
            bytes_checked: 0,
        })
    }

    /// An array as a table with no header, for a model that was trained on a table.
    pub(crate) fn from_array(array: &Array, path: &Path) -> Result<Self> {
        const CHUNK_CELLS: usize = 1 << 16;
        let width = array.columns;
        let mut table = Self::new(path, width, None::<&[&str]>, "row")?;
        let step = CHUNK_CELLS.div_ceil(width);
        for top in (0..array.rows()).step_by(step) {
            let mut chunk = Chunk::new(width);
            for row in top..array.rows().min(top + step) {
                for (cells, index) in chunk.columns.iter_mut().zip(row * width..) {
                    cells.push(zmij::Buffer::new().format(array.values.get(index)));
                }
                chunk.places.push((row - top) as u32);
            }
            table.push(chunk, top + 1)?;
        }
        Ok(table)
    }

    /// Adds rows whose places count from `first_place`.
    pub(crate) fn push(&mut self, mut chunk: Chunk, first_place: usize) -> Result<()> {
        self.bytes += chunk.bytes();
        // Room to grow by half, asked for often enough that it is never used up.
        if self.bytes > self.bytes_checked + self.bytes_checked / 4 {
            require_memory(self.bytes / 2).map_err(|cause| Error::read(&self.path, cause))?;
            self.bytes_checked = self.bytes;
        }
        let first_row = self.rows;
        self.rows += chunk.places.len();
        chunk.first_place = first_place;
        self.chunks.push((first_row, chunk));
        Ok(())
    }

    /// Keeps the rows whose flag is set.
    pub(crate) fn retain_rows(&mut self, keep: &[bool]) {
        self.rows = 0;
        for (first_row, chunk) in &mut self.chunks {
            chunk.retain(&keep[*first_row..][..chunk.places.len()]);
            *first_row = self.rows;
            self.rows += chunk.places.len();
        }
    }

    /// Whether decimal commas have been seen, in these rows or in earlier ones.
    pub(crate) fn has_decimal_commas(&self) -> bool {
        self.marks == Marks::CommaSeen
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The names in the header or, without one, the numbers from 1.
    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of columns without those at the end that have neither a name nor a value, as
    /// after a delimiter that ends every line.
    pub(crate) fn filled_width(&self) -> usize {
        let is_blank = |column: usize| {
            (!self.has_header || self.names[column] == unnamed(column))
                && self.cells(column).all(str::is_empty)
        };
        (1..self.names.len())
            .rfind(|&column| !is_blank(column))
            .map_or(1, |last| last + 1)
    }

    /// Whether a column is the index of a data frame, which has no name.
    pub(crate) fn is_index(&self, column: usize) -> bool {
        let name = &self.names[column];
        let by_pandas = name.starts_with("Unnamed: 0") || name.starts_with("__index_level_");
        self.names.len() > 1 && (by_pandas || (column == 0 && *name == unnamed(0)))
    }

    /// The filled columns but for an index.
    pub(crate) fn data_columns(&self) -> Vec<usize> {
        (0..self.filled_width())
            .filter(|&column| !self.is_index(column))
            .collect()
    }

    /// The one column of this name. Case and spaces matter only where they tell two apart.
    pub(crate) fn column(&self, name: &str) -> Result<usize> {
        let similar = self
            .columns_by_name
            .get(&normalised(name))
            .map_or(&[][..], Vec::as_slice);
        let exact: Vec<_> = similar
            .iter()
            .filter(|&&column| self.names[column] == name)
            .collect();
        let name = quoted(name);
        let problem = match (similar, &exact[..]) {
            (&[column], _) | (_, &[&column]) => return Ok(column),
            ([], _) if self.has_header && is_number(name.trim_matches('"')) => format!(
                "there is no column {name}; the first row, {}, was taken for a header (--header overrides)",
                listed(&self.names)
            ),
            ([], _) if self.has_header => {
                format!(
                    "there is no column {name}; the columns are {}",
                    listed(&self.names)
                )
            }
            ([], _) => format!(
                "there is no column {name}; the file has no header, so its columns are numbered 1 to {} (--header overrides)",
                self.names.len()
            ),
            _ => format!(
                "{} columns are called {name}; give each its own name",
                similar.len()
            ),
        };
        Err(Error::content(&self.path, problem))
    }

    pub(crate) fn columns(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<usize>> {
        names
            .into_iter()
            .map(|name| self.column(name.as_ref()))
            .collect()
    }

    /// Refuses a column whose cells could not be read.
    pub(crate) fn require_flat(&self, column: usize) -> Result<()> {
        if !self.nested.contains(&column) {
            return Ok(());
        }
        let problem = format!(
            "column {} holds lists or records; spread it over plain columns, or leave it out with --ignore",
            quoted(&self.names[column])
        );
        Err(Error::content(&self.path, problem))
    }

    pub(crate) fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.chunks
            .iter()
            .flat_map(move |(_, chunk)| chunk.columns[column].iter())
    }

    pub(crate) fn cell(&self, row: usize, column: usize) -> &str {
        let (chunk, row) = self.locate(row);
        chunk.columns[column].get(row)
    }

    fn locate(&self, row: usize) -> (&Chunk, usize) {
        let after = self
            .chunks
            .partition_point(|(first_row, _)| *first_row <= row);
        let (first_row, chunk) = &self.chunks[after - 1];
        (chunk, row - first_row)
    }

    pub(crate) fn dictionary(&self, column: usize) -> Dictionary<'_> {
        Dictionary::of(self.chunks.iter().map(|(_, chunk)| &chunk.columns[column]))
    }

    pub(crate) fn number_reader(&self, column: usize, unit: Option<char>) -> NumberReader {
        let is_doubtful = self.has_semicolons
            && self.marks == Marks::Unknown
            && (self.chunks.iter()).any(|(_, chunk)| chunk.columns[column].text().contains('.'))
            && may_group_by_points(self.cells(column));
        let marks = if is_doubtful {
            Marks::CommaSeen
        } else {
            self.marks
        };
        NumberReader::new(marks, unit)
    }

    /// The numbers in a column, with NaN where a cell is missing. They must be in `unit`, or else
    /// they settle it. `advice` ends a refusal.
    pub(crate) fn numbers(
        &self,
        column: usize,
        unit: &mut Option<char>,
        advice: &str,
    ) -> Result<PerRow<f64>> {
        let (mut reader, mut parts) = (self.number_reader(column, *unit), Vec::new());
        for (top, chunk) in &self.chunks {
            let cells = &chunk.columns[column];
            let (text, mut numbers) = (cells.text(), vec![f64::NAN; cells.ranges().len()]);
            for (value, (number, range)) in numbers.iter_mut().zip(cells.ranges()).enumerate() {
                match reader.read_in(text, range.clone()) {
                    Ok(read) => *number = read,
                    Err(Problem::Missing) => {}
                    Err(problem) => {
                        let problem = problem.explain(&text[range]) + advice;
                        return Err(self.refuse_cell(top + cells.row_of(value), column, problem));
                    }
                }
            }
            parts.push(cells.for_rows(numbers));
        }
        *unit = reader.unit();
        Ok(PerRow { parts })
    }

    /// Some columns as they stand, for uses that have no way to fill in a missing cell.
    pub(crate) fn to_array(&self, columns: &[usize]) -> Result<Array> {
        let mut values =
            zeros(self.rows * columns.len()).map_err(|cause| Error::read(&self.path, cause))?;
        for (position, &column) in columns.iter().enumerate() {
            for (row, number) in self.numbers(column, &mut None, "")?.iter().enumerate() {
                if number.is_nan() {
                    let problem = Problem::Missing.explain(self.cell(row, column));
                    return Err(self.refuse_cell(row, column, problem));
                }
                values[row * columns.len() + position] = number;
            }
        }
        Ok(Array {
            values: Values::F64(values.into()),
            columns: columns.len(),
        })
    }

    pub(crate) fn refuse_cell(&self, row: usize, column: usize, problem: String) -> Error {
        let (chunk, row) = self.locate(row);
        let number = chunk.first_place + chunk.places[row] as usize;
        let place = format!(
            "{} {number}, column {}",
            self.unit,
            quoted(&self.names[column])
        );
        Error::at(&self.path, place, problem)
    }
}

fn unnamed(column: usize) -> String {
    format!("unnamed {}", column + 1)
}
