//! Finds where a table starts, and whether its first row names the columns.

use std::collections::HashSet;

use super::records::{Record, Records, filled_len};
use crate::data_file::Expected;
use crate::table::date::DateSpelling;
use crate::table::normalised;
use crate::table::number::{is_missing, is_number};

pub(super) const SAMPLE_ROWS: usize = 50;

/// A row that is not blank, with the offset and the line at which it starts.
pub(super) struct Row<'a> {
    pub cells: Record<'a>,
    pub start: (usize, usize),
    end: (usize, usize),
}

impl Row<'_> {
    fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| &**cell)
    }

    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell)
    }
}

/// The top of a table.
pub(super) struct Layout<'a> {
    /// Rows of title or comment above the table.
    pub title_rows: usize,
    pub first_row: Row<'a>,
    pub has_header: bool,
}

impl<'a> Layout<'a> {
    pub(super) fn find(
        text: &'a str,
        delimiter: u8,
        header: Option<bool>,
        expected: &Expected<'_>,
    ) -> Result<Self, &'static str> {
        let mut sample: Vec<Row<'_>> = rows(text, delimiter).take(SAMPLE_ROWS).collect();
        let mut widths: Vec<usize> = sample.iter().map(|row| filled_len(&row.cells)).collect();
        widths.sort_unstable();
        let &usual_width = widths
            .get(widths.len() / 2)
            .ok_or("the file has no rows, or a quote that is never closed")?;

        // A short row that starts with a number is damaged data, and must be refused later.
        let is_title =
            |row: &&Row<'_>| filled_len(&row.cells) < usual_width && !is_number(row.cell(0));
        let short_rows = sample.iter().take_while(is_title).count();
        let named = (sample.iter())
            .position(|row| header != Some(false) && has_names(row, &expected.names))
            .filter(|&row| is_below_titles(&sample, row, short_rows));
        let mut title_rows = named.unwrap_or(short_rows);
        let has_header = match header {
            Some(given) => given,
            None if named.is_some() => true,
            None => is_header(
                &sample[title_rows..],
                rows(text, delimiter).skip(title_rows + 1),
                expected,
            )?,
        };
        // With no header below them, short rows could be data whose last cells are missing.
        let may_be_data = |row: &Row<'_>| {
            filled_len(&row.cells) > 1 && row.cells.len() >= usual_width
                || row.cells().any(is_number)
        };
        if !has_header && sample[..title_rows].iter().any(may_be_data) {
            title_rows = 0;
        }
        Ok(Self {
            title_rows,
            first_row: sample.swap_remove(title_rows),
            has_header,
        })
    }

    /// The offset and the line at which the data starts.
    pub(super) fn data_start(&self) -> (usize, usize) {
        if self.has_header {
            self.first_row.end
        } else if self.title_rows == 0 {
            // Any rows of empty cells above the first one belong to the table.
            (0, 0)
        } else {
            self.first_row.start
        }
    }
}

/// The rows that are not blank, up to any that cannot be split.
pub(super) fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row<'_>> {
    let mut records = Records::new(text, delimiter);
    let next = move || {
        let (start, mut cells) = ((records.offset, records.line), Vec::new());
        let found = records.advance(&mut cells) == Ok(true);
        found.then_some(Row {
            cells,
            start,
            end: (records.offset, records.line),
        })
    };
    std::iter::from_fn(next).filter(|row| filled_len(&row.cells) > 0)
}

/// Whether a row holds the names that were expected. Most of them will do, so that a missing
/// column is refused by its name; but a number among them could as well be data.
fn has_names(row: &Row<'_>, names: &[&str]) -> bool {
    let cells: HashSet<String> = row.cells().map(normalised).collect();
    let found: Vec<_> = names
        .iter()
        .filter(|name| cells.contains(&normalised(name)))
        .collect();
    let words = found.iter().filter(|name| !is_number(name)).count();
    !names.is_empty() && (found.len() == names.len() || 2 * words >= names.len())
}

/// Whether all that is above a row is too short to be data. That goes beyond the `short_rows`
/// where the data itself is short, because its last columns are mostly empty.
fn is_below_titles(sample: &[Row<'_>], row: usize, short_rows: usize) -> bool {
    let width = filled_len(&sample[row].cells);
    let is_title = |above: &Row<'_>| filled_len(&above.cells) < width && !is_number(above.cell(0));
    sample[..row].iter().all(is_title)
        && (row >= short_rows || sample[row].cells.len() >= sample[short_rows].cells.len())
}

/// Whether the first row of `sample` names the columns.
fn is_header<'a>(
    sample: &[Row<'_>],
    mut later_rows: impl Iterator<Item = Row<'a>>,
    expected: &Expected<'_>,
) -> Result<bool, &'static str> {
    let (first, below) = (&sample[0], &sample[1..]);
    let is_word = |cell: &str| !is_number(cell) && !is_missing(cell);
    let word_above_numbers = |(column, cell)| {
        let present = below
            .iter()
            .map(|row| row.cell(column))
            .filter(|cell| !is_missing(cell));
        let (numbers, words): (Vec<_>, Vec<_>) = present.partition(|cell| is_number(cell));
        is_word(cell) && numbers.len() > words.len() && !expected.text_columns.contains(&column)
    };
    if first.cells().enumerate().any(word_above_numbers) {
        return Ok(true);
    }
    let numbers: Vec<&str> = first.cells().filter(|cell| is_number(cell)).collect();
    if numbers.is_empty() {
        // Among words, a name differs from a value only in never coming again.
        let repeats = |row: Row<'_>| {
            first
                .cells()
                .zip(row.cells())
                .any(|(a, b)| a == b && !a.is_empty())
        };
        let has_dates = DateSpelling::default().count(&first.cells().collect::<Vec<_>>()) > 0;
        return Ok(!(expected.no_header || has_dates || later_rows.any(repeats)));
    }
    // This is how pandas writes columns that have no names.
    if numbers.len() >= 3
        && numbers
            .iter()
            .enumerate()
            .all(|(i, cell)| *cell == i.to_string())
    {
        return Err(
            "the first row counts 0, 1, 2, …, which could be column names or data; \
                    pass --header yes or --header no",
        );
    }
    Ok(false)
}
