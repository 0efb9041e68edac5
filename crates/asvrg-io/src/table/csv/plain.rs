//! The fast way through rows that are like most: a cell for each column, not all empty, with
//! nothing to trim and no quotes but a pair around a cell.
//!
//! The delimiters of a stretch of text are listed first. One comparison then shows that a row has
//! its cells, and the rows of the stretch are stored together, a column at a time.

use super::records::Record;
use super::stops::Stops;
use crate::table::cells::{Cells, CellsWriter};
use crate::text::past_line_end;

pub(super) struct PlainRows<'a> {
    bytes: &'a [u8],
    stops: Stops,
    /// The first of the stops, and of the line ends, that have not been passed.
    next: (usize, usize),
    /// For each row that has yet to be stored, the stop before it.
    waiting: Vec<u32>,
    scratch: Vec<u8>,
    columns: Vec<CellsWriter<'a>>,
}

impl<'a> PlainRows<'a> {
    /// For about so many `rows` of `width` cells.
    pub(super) fn new(text: &'a str, delimiter: u8, rows: usize, width: usize) -> Self {
        Self {
            bytes: text.as_bytes(),
            stops: Stops::new(delimiter),
            next: (0, 0),
            waiting: Vec::new(),
            scratch: Vec::new(),
            columns: (0..width).map(|_| CellsWriter::new(text, rows)).collect(),
        }
    }

    /// Takes the row at `offset` if it is plain, and tells where the next one starts.
    #[inline]
    pub(super) fn take(&mut self, offset: usize) -> Option<usize> {
        let (bytes, width) = (self.bytes, self.columns.len());
        if self.stops.delimiter == b' ' || offset == bytes.len() {
            return None;
        }
        if (self.stops.line_ends().last()).is_none_or(|&last| (last as usize) < offset) {
            self.flush();
            self.stops.list(bytes, offset);
            self.next = (1, 0);
        }
        let (stops, line_ends) = (self.stops.all(), self.stops.line_ends());
        let (mut stop, mut line) = self.next;
        while (stops[stop] as usize) < offset {
            stop += 1;
        }
        while (line_ends[line] as usize) < offset {
            line += 1;
        }
        self.next = (stop, line);

        let (row, end) = (stops.get(stop - 1..stop + width)?, line_ends[line]);
        let is_plain = row[width] == end
            && end as usize - offset >= width
            && (self.stops.is_tidy || has_plain_cells(bytes, row));
        is_plain.then(|| {
            self.waiting.push(stop as u32 - 1);
            self.next = (stop + width, line + 1);
            past_line_end(bytes, end as usize)
        })
    }

    /// Adds a row that is not plain, with empty cells where it falls short.
    pub(super) fn push(&mut self, record: &Record<'_>) {
        self.flush();
        for (column, writer) in self.columns.iter_mut().enumerate() {
            let cell = record.get(column).map_or("", |cell| cell);
            writer.cells.push(cell);
        }
    }

    pub(super) fn into_columns(mut self) -> Vec<Cells> {
        self.flush();
        self.columns.into_iter().map(|to| to.cells).collect()
    }

    fn flush(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let (bytes, room) = (self.bytes, self.stops.length);
        for (column, writer) in self.columns.iter_mut().enumerate() {
            let stops = &self.stops.all()[column..];
            let cells = self.waiting.iter().map(|&row| {
                let ends = &stops[row as usize..][..2];
                ends[0].wrapping_add(1) as usize..ends[1] as usize
            });
            if self.stops.is_tidy {
                writer.extend(cells, room, &mut self.scratch);
            } else {
                let unquoted = cells.map(|cell| {
                    let quotes = usize::from(bytes.get(cell.start) == Some(&b'"'));
                    cell.start + quotes..cell.end - quotes
                });
                writer.extend(unquoted, room, &mut self.scratch);
            }
        }
        self.waiting.clear();
    }
}

/// Whether the cells between these `stops` are bare or in a pair of quotes, and not all empty.
fn has_plain_cells(bytes: &[u8], stops: &[u32]) -> bool {
    let mut filled = false;
    let is_plain = |ends: &[u32]| {
        let cell = match &bytes[ends[0].wrapping_add(1) as usize..ends[1] as usize] {
            [b'"', inside @ .., b'"'] if !inside.contains(&b'"') => inside,
            cell => cell,
        };
        filled |= !cell.is_empty();
        is_bare(cell)
    };
    stops.windows(2).all(is_plain) && filled
}

/// Whether a cell opens no quote, and plainly has no space at either end.
#[inline]
fn is_bare(cell: &[u8]) -> bool {
    match (cell.first(), cell.last()) {
        (Some(&first), Some(last)) => {
            first != b'"' && first.is_ascii_graphic() && last.is_ascii_graphic()
        }
        _ => true,
    }
}
