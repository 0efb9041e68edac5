//! Delimited text, read on all threads.
//!
//! Each block of lines is split on the guess that it starts outside quotes. Where the block before
//! it turns out to end inside a quoted cell, the two parts are joined and split again.

mod dialect;
mod layout;
mod plain;
mod records;
mod stops;

use std::path::Path;

use super::number::{Marks, has_decimal_comma, is_missing, is_number};
use super::{Chunk, Table};
use crate::data_file::Expected;
use crate::error::{Error, Result, counted, quoted};
use crate::limits::MOST_LINE_BYTES;
use crate::notes::{Event, Notes};
use crate::options::ReadOptions;
use crate::text::Blocks;
use crate::threads::pipeline;
use dialect::Delimiter;
use layout::Layout;
use plain::PlainRows;
use records::{Record, Records, Unsplit, filled_len};

const OPEN_QUOTE: &str = "a quote opens here and is never closed; close or remove it";

/// Large enough for the values of a column to repeat within a block.
const BLOCK_BYTES: usize = 1 << 20;

pub(crate) struct CsvReader {
    blocks: Blocks,
    shape: Shape,
    /// The columns, with no rows.
    empty: Table,
    /// The line that `unfinished` starts on, or else the next block.
    line: usize,
    /// A row that is still inside quotes.
    unfinished: String,
}

/// What every row must look like.
struct Shape {
    delimiter: Delimiter,
    /// The cells of the first row, and how many there are up to its last filled one.
    width: usize,
    filled: usize,
    first_line: usize,
    keeps_empty_rows: bool,
}

/// What a block held, up to any row that could not be read.
struct Part {
    chunk: Chunk,
    lines: usize,
    empty_rows: usize,
    has_decimal_comma: bool,
    /// Where an unfinished row starts, or what is wrong with the row after `lines`.
    end: std::result::Result<usize, String>,
}

impl CsvReader {
    /// `first` has been taken from `blocks`.
    pub(crate) fn new(
        first: String,
        mut blocks: Blocks,
        path: &Path,
        options: &ReadOptions,
        expected: &Expected<'_>,
        notes: &mut Notes,
    ) -> Result<Self> {
        let refuse = |problem| Error::content(path, problem);
        let delimiter = Delimiter::new(options.delimiter.as_deref(), &first).map_err(refuse)?;
        let first = delimiter.shorten(first);
        let layout =
            Layout::find(&first, delimiter.byte(), options.header, expected).map_err(refuse)?;
        notes.count(Event::TitleRow, layout.title_rows, None);

        let cells = &layout.first_row.cells;
        let mut empty = Table::new(
            path,
            cells.len(),
            layout.has_header.then_some(cells),
            "line",
        )?;
        empty.marks = match options.decimal_mark {
            Some(mark) => Marks::Given(mark),
            None if expected.decimal_commas => Marks::CommaSeen,
            None => Marks::Unknown,
        };
        empty.has_semicolons = delimiter.byte() == b';';
        let (offset, line) = layout.data_start();
        blocks.put_back(first[offset..].to_owned());
        blocks.size = BLOCK_BYTES;
        Ok(Self {
            blocks,
            shape: Shape {
                delimiter,
                width: cells.len(),
                filled: filled_len(cells),
                first_line: layout.first_row.start.1 + 1,
                keeps_empty_rows: expected.every_row,
            },
            empty,
            line: line + 1,
            unfinished: String::new(),
        })
    }

    /// The rows of about `most_bytes`, which may be none. `None` at the end.
    pub(crate) fn read(
        &mut self,
        most_bytes: usize,
        threads: usize,
        notes: &mut Notes,
    ) -> Result<Option<Table>> {
        let Self {
            blocks,
            shape,
            empty,
            line,
            unfinished,
        } = self;
        let refuse = |line, problem: &str| Error::at(empty.path(), format!("line {line}"), problem);
        let (mut table, most_blocks) = (empty.clone(), most_bytes.div_ceil(BLOCK_BYTES));
        let split = |block: Result<String>| {
            let block = shape.delimiter.shorten(block?);
            Ok((shape.split(&block), block))
        };
        pipeline(
            threads,
            blocks.take(most_blocks),
            split,
            |outcome: Result<_>| {
                let (mut part, mut block) = outcome?;
                if !unfinished.is_empty() {
                    unfinished.push_str(&block);
                    if unfinished.len() > MOST_LINE_BYTES {
                        return Err(refuse(*line, OPEN_QUOTE));
                    }
                    if !block.contains('"') {
                        return table.push(Chunk::new(shape.width), *line);
                    }
                    block = std::mem::take(unfinished);
                    part = shape.split(&block);
                }
                let end = part
                    .end
                    .map_err(|problem| refuse(*line + part.lines, &problem))?;
                unfinished.push_str(&block[end..]);
                if part.has_decimal_comma && table.marks == Marks::Unknown {
                    table.marks = Marks::CommaSeen;
                }
                notes.count(Event::EmptyRow, part.empty_rows, None);
                table.push(part.chunk, *line)?;
                *line += part.lines;
                Ok(())
            },
        )?;
        let at_end = table.chunks.len() < most_blocks;
        if at_end && !unfinished.is_empty() {
            return Err(refuse(*line, OPEN_QUOTE));
        }
        empty.marks = table.marks;
        Ok((!table.chunks.is_empty()).then_some(table))
    }
}

impl Shape {
    fn split(&self, block: &str) -> Part {
        let delimiter = self.delimiter.byte();
        let mut chunk = Chunk::new(0);
        let (mut records, mut record) = (Records::new(block, delimiter), Vec::new());
        let rows = self.likely_rows(block);
        chunk.places.reserve(rows);
        let (mut plain, mut empty_rows) = (PlainRows::new(block, delimiter, rows, self.width), 0);
        let (lines, end) = loop {
            let line = records.line;
            if let Some(next) = plain.take(records.offset) {
                (records.offset, records.line) = (next, line + 1);
                chunk.places.push(line as u32);
                continue;
            }
            match records.advance(&mut record) {
                Ok(true) => {}
                Ok(false) | Err(Unsplit::OpenQuote) => break (line, Ok(records.offset)),
                Err(Unsplit::StrayQuote) => break (line, Err(OPEN_QUOTE.to_owned())),
            }
            let filled = filled_len(&record);
            // In a file of one column, `""` is how a missing value is written.
            let is_kept = record.len() >= self.filled && (self.keeps_empty_rows || self.width == 1);
            if filled == 0 && !is_kept {
                empty_rows += usize::from(!record.is_empty());
                continue;
            }
            if record.len() < self.filled || filled > self.width {
                let problem = format!(
                    "expected {} as on line {}, found {}; mend the row, or name the --delimiter",
                    counted(self.width, "cell"),
                    self.first_line,
                    record.len()
                );
                break (line, Err(problem));
            }
            if records.line > line + 1
                && let Some(cell) = self.cell_of_rows(&record)
            {
                let problem = format!(
                    "the quoted cell {} seems to hold whole rows; remove the stray quote that \
                     opens it or, if it is one cell, its line breaks",
                    quoted(cell)
                );
                break (line, Err(problem));
            }
            plain.push(&record);
            chunk.places.push(line as u32);
        };
        chunk.columns = plain.into_columns();
        // Semicolons are what spreadsheets use where the comma is the decimal mark.
        let has_decimal_comma = delimiter == b';'
            && (chunk.columns.iter())
                .any(|cells| cells.text().contains(',') && cells.values().any(has_decimal_comma));
        Part {
            chunk,
            lines,
            empty_rows,
            has_decimal_comma,
            end,
        }
    }

    /// From the first lines, with a margin.
    fn likely_rows(&self, block: &str) -> usize {
        const SAMPLE_BYTES: usize = 1 << 14;
        let sample = &block.as_bytes()[..block.len().min(SAMPLE_BYTES)];
        let lines = memchr::memchr_iter(b'\n', sample).count();
        let rows = lines * block.len() / sample.len().max(1);
        (rows + rows / 16).min(block.len() / self.width)
    }

    /// A cell whose lines are rows that lay between two stray quotes.
    fn cell_of_rows<'r>(&self, record: &'r Record<'_>) -> Option<&'r str> {
        let column = (0..record.len()).find(|&column| self.holds_rows(record, column))?;
        Some(&record[column])
    }

    fn holds_rows(&self, record: &Record<'_>, column: usize) -> bool {
        /// Prose hardly has so many delimiters in just the right places.
        const MANY_CELLS: usize = 6;
        let delimiter = self.delimiter.byte();
        let lines: Vec<Vec<&str>> = (record[column].split(['\r', '\n']))
            .filter(|line| !line.is_empty())
            .map(|line| line.split(char::from(delimiter)).map(str::trim).collect())
            .collect();
        let is_row = |cells: usize| self.width > 1 && (self.filled..=self.width).contains(&cells);
        match &lines[..] {
            // An address can have these widths too, so the cells must also be like their neighbours.
            [first, last] if is_row(column + first.len()) && last.len() == column + 1 => {
                let pairs = || {
                    let after = first[1..].iter().zip(&record[column + 1..]);
                    last.iter().zip(&record[..column]).chain(after)
                };
                let clash = |a: &str, b: &str| is_number(a) && !is_number(b) && !is_missing(b);
                !pairs().any(|(a, b)| clash(a, b) || clash(b, a))
                    && (self.width >= MANY_CELLS || pairs().any(|(a, b)| is_number(a) || a == b))
            }
            // The two ends make up one more row, unless trimming took delimiters from them.
            [first, inner @ .., last] if !inner.is_empty() => {
                inner.iter().all(|line| is_row(line.len()))
                    && (first.len() + last.len() > self.filled || delimiter.is_ascii_whitespace())
            }
            _ => false,
        }
    }
}
