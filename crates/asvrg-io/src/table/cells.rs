//! The storage of a table. It is column by column, as columns are what gets converted.

use std::ops::Range;
use std::sync::Arc;

use super::dictionary::Interner;
use super::per_row::{Codes, Part};

/// Most cells are no longer than this. Moving or comparing so many bytes takes a few instructions
/// and no branch, where a call to `memcpy` or `memcmp` would cost more than all the rest.
pub(super) const SHORT: usize = 24;

/// Some cells of one column. Their text must stay under 4 GiB.
#[derive(Clone, Default)]
pub(crate) struct Cells {
    /// The values end to end, in the order that they appear. They need not differ.
    text: String,
    ends: Vec<u32>,
    codes: Codes,
}

impl Cells {
    #[inline]
    pub(crate) fn push(&mut self, cell: &str) {
        if self.ends.len() > usize::from(u16::MAX) {
            self.drop_codes();
        }
        if let Some(codes) = &mut self.codes {
            Arc::make_mut(codes).push(self.ends.len() as u16);
        }
        self.text.push_str(cell);
        self.ends.push(self.text.len() as u32);
    }

    fn drop_codes(&mut self) {
        if self.codes.is_some() {
            // The values are in order, so as many as there are cells are those cells.
            *self = if self.len() == self.ends.len() {
                Self {
                    codes: None,
                    ..std::mem::take(self)
                }
            } else {
                self.iter().collect()
            };
        }
    }

    fn len(&self) -> usize {
        self.codes
            .as_ref()
            .map_or(self.ends.len(), |codes| codes.len())
    }

    pub(super) fn get(&self, row: usize) -> &str {
        let value = self.codes.as_ref().map_or(row, |codes| codes[row].into());
        let start = value.checked_sub(1).map_or(0, |above| self.ends[above]);
        &self.text[start as usize..self.ends[value] as usize]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The text of all the values.
    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Where each value is in [`Self::text`].
    pub(super) fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        let mut start = 0;
        (self.ends.iter())
            .map(move |&end| std::mem::replace(&mut start, end as usize)..end as usize)
    }

    /// Whatever any cell holds, with few repeats or with all.
    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.ranges().map(|range| &self.text[range])
    }

    /// The first row that has one of [`Self::values`].
    pub(super) fn row_of(&self, value: usize) -> usize {
        let mut codes = self.codes.iter().flat_map(|codes| codes.iter());
        (codes.position(|&code| usize::from(code) == value)).unwrap_or(value)
    }

    /// Gives the rows the `items` of their values.
    pub(super) fn for_rows<T>(&self, items: Vec<T>) -> Part<T> {
        let codes = self.codes.clone();
        Part { items, codes }
    }

    fn bytes(&self) -> usize {
        let codes = self.codes.as_ref().map_or(0, |codes| codes.capacity());
        size_of::<Self>() + self.text.capacity() + 4 * self.ends.capacity() + 2 * codes
    }
}

impl<'a> FromIterator<&'a str> for Cells {
    fn from_iter<I: IntoIterator<Item = &'a str>>(all: I) -> Self {
        let mut cells = Self::default();
        all.into_iter().for_each(|cell| cells.push(cell));
        cells
    }
}

/// Collects the cells of one column from a block of text. For as long as they repeat, each value
/// is stored once, which spares most of the memory and most of the later work.
pub(super) struct CellsWriter<'a> {
    pub cells: Cells,
    source: &'a str,
    known: Interner<'a>,
    /// About how many cells there will be.
    rows: usize,
}

impl<'a> CellsWriter<'a> {
    /// Fewer cells say little about repeats, and gain little from them.
    const FEW: usize = 256;

    pub(super) fn new(source: &'a str, rows: usize) -> Self {
        Self {
            cells: Cells {
                codes: (rows > Self::FEW).then(|| Vec::with_capacity(rows).into()),
                ..Cells::default()
            },
            source,
            known: Interner::new(),
            rows,
        }
    }

    /// Pushes some `ranges` of the source, of at most `room` bytes in all.
    #[inline]
    pub(super) fn extend(
        &mut self,
        ranges: impl ExactSizeIterator<Item = Range<usize>>,
        room: usize,
        scratch: &mut Vec<u8>,
    ) {
        let (rows, values) = (self.cells.len(), self.cells.ends.len());
        let hardly_repeat = rows >= Self::FEW && values > rows - rows / 64;
        if self.cells.codes.is_some() && (hardly_repeat || values + ranges.len() > u16::MAX.into())
        {
            self.cells.drop_codes();
            let Cells { text, ends, .. } = &mut self.cells;
            let more = self.rows.saturating_sub(rows);
            text.reserve((text.len() * more / rows.max(1)).min(self.source.len()));
            ends.reserve(more);
        }
        let Cells { text, ends, codes } = &mut self.cells;
        let Some(codes) = codes else {
            scratch.resize(scratch.len().max(room + SHORT), 0);
            return self.copy(ranges, scratch);
        };
        let codes = Arc::make_mut(codes);
        codes.resize(rows + ranges.len(), 0);
        let add = &mut |value| {
            text.push_str(value);
            ends.push(text.len() as u32);
            ends.len() as u32 - 1
        };
        self.known
            .encode(self.source, ranges, &mut codes[rows..], add);
    }

    /// The cells are put together in `scratch`, where a copy may run past the end of its cell.
    #[inline]
    fn copy(&mut self, ranges: impl Iterator<Item = Range<usize>>, scratch: &mut [u8]) {
        let (source, Cells { text, ends, .. }) = (self.source.as_bytes(), &mut self.cells);
        let (before, mut filled) = (text.len(), 0);
        ends.extend(ranges.map(|Range { start, end }| {
            let (from, length) = (&source[start..], end - start);
            match from.first_chunk::<SHORT>() {
                Some(padded) if length <= SHORT => {
                    scratch[filled..][..SHORT].copy_from_slice(padded)
                }
                _ => copy_long(&from[..length], &mut scratch[filled..]),
            }
            filled += length;
            (before + filled) as u32
        }));
        text.push_str(str::from_utf8(&scratch[..filled]).unwrap_or_default());
    }
}

/// Kept apart, or the compiler would merge the copy of a short cell into this call to `memcpy`.
#[inline(never)]
fn copy_long(cell: &[u8], to: &mut [u8]) {
    to[..cell.len()].copy_from_slice(cell);
}

/// Some rows of a table.
#[derive(Clone)]
pub(crate) struct Chunk {
    pub columns: Vec<Cells>,
    /// For each row, its line or row in the file, counted from `first_place`.
    pub places: Vec<u32>,
    pub(super) first_place: usize,
}

impl Chunk {
    pub(crate) fn new(width: usize) -> Self {
        Self {
            columns: vec![Cells::default(); width],
            places: Vec::new(),
            first_place: 0,
        }
    }

    /// The memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.columns.iter().map(Cells::bytes).sum::<usize>() + 4 * self.places.capacity()
    }

    /// Keeps the rows whose flag is set.
    pub(super) fn retain(&mut self, keep: &[bool]) {
        if !keep.contains(&false) {
            return;
        }
        for cells in &mut self.columns {
            let kept = cells.iter().zip(keep).filter(|(_, kept)| **kept);
            *cells = kept.map(|(cell, _)| cell).collect();
        }
        crate::array::retain_rows(&mut self.places, 1, keep);
    }
}
