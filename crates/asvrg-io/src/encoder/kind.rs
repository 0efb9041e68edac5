//! Tells numbers, dates and text apart.
//!
//! A sample decides, and by majority. The whole column is then held to that kind, so a stray word
//! among numbers is refused at its cell and cannot turn a quantity into categories.

use std::collections::HashSet;

use super::is_missing_date;
use crate::table::Table;
use crate::table::date::DateSpelling;
use crate::table::number::is_number;

pub(crate) const SAMPLE_CELLS: usize = 256;
/// So many different numbers are a quantity, however often a word like `?` stands beside them.
const MANY_NUMBERS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Numbers,
    Dates,
    Text,
    /// Every cell is missing.
    Empty,
}

pub(super) fn kind_of(sample: &[&str], spelling: &DateSpelling) -> Kind {
    let is_most = |count: usize| 2 * count > sample.len();
    let (numbers, words): (Vec<&str>, Vec<&str>) = sample.iter().partition(|cell| is_number(cell));
    let distinct = |cells: &[&str]| cells.iter().collect::<HashSet<_>>().len();
    if sample.is_empty() {
        Kind::Empty
    // The user's format may be one of digits alone, as in 20240131.
    } else if spelling.count_in_format(sample) == sample.len() {
        Kind::Dates
    } else if is_most(numbers.len())
        || (distinct(&numbers) >= MANY_NUMBERS && distinct(&words) <= 2)
    {
        Kind::Numbers
    } else if is_most(spelling.count(&words)) {
        Kind::Dates
    } else {
        Kind::Text
    }
}

/// Cells that are not missing, from all over the column.
pub(crate) fn sample(table: &Table, column: usize) -> Vec<&str> {
    let rows = table.rows();
    let is_present = |cell: &&str| !is_missing_date(cell);
    if rows > SAMPLE_CELLS {
        // Steps of the golden ratio spread evenly, and fall in with no period of the rows.
        let row =
            |step: usize| ((step as f64 * 0.618_033_988_749_895).fract() * rows as f64) as usize;
        let spread: Vec<&str> = (0..SAMPLE_CELLS)
            .map(|step| table.cell(row(step), column))
            .filter(is_present)
            .collect();
        if spread.len() >= SAMPLE_CELLS / 8 {
            return spread;
        }
    }
    table
        .cells(column)
        .filter(is_present)
        .take(SAMPLE_CELLS)
        .collect()
}
