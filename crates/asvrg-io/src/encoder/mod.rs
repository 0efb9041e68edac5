//! The column encoder: from the cells of a table to rows of features.
//!
//! [`Learner`] settles what each column of the training table is. [`apply`] reads a later table
//! accordingly. Both turn columns into [`Strip`]s by the same code, so the two cannot drift apart.

mod kind;
mod learning;
mod strips;
mod tally;

use chrono::{DateTime, Datelike, Timelike};
use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::examples::Storage;
use crate::model_file::container::MOST_SCHEMA_BYTES;
use crate::notes::{Event, Notes};
use crate::schema::{Date, Input, Numeric, Role};
use crate::table::date::DateSpelling;
use crate::table::number::is_missing;
use crate::table::{Dictionary, PerRow, Table, canonical};
use crate::threads::map;
pub(crate) use kind::{SAMPLE_CELLS, sample};
pub(crate) use learning::{Learner, Plan};
use strips::{NONE, Strip};
pub(crate) use tally::Tally;

/// Encodes the `columns` of a later table, one for each of the model's feature columns. Cells
/// that are the first to show a unit or an order of dates leave it in `input`, for the next batch.
pub(crate) fn apply(
    table: Table,
    columns: &[usize],
    input: &mut Input,
    threads: usize,
    notes: &mut Notes,
) -> Result<Storage> {
    require_room(&table, columns.len())?;
    let roles = input
        .columns
        .iter_mut()
        .map(|column| &mut column.role)
        .filter(|role| role.is_feature());
    let encoded = map(threads, columns.iter().zip(roles), |(&column, role)| {
        table.require_flat(column)?;
        let parsed = match role {
            Role::Number(numeric) => {
                Parsed::Numbers(table.numbers(column, &mut numeric.unit, "")?)
            }
            Role::Category { .. } => Parsed::Text(table.dictionary(column)),
            Role::Date(date) => Parsed::Dates(Dates::read(&table, column, &mut date.spelling, "")?),
            Role::Target | Role::Weight | Role::Ignored => Parsed::Nothing,
        };
        Ok(Encoded::new(role, &parsed))
    })?;
    assemble(table, encoded, input, threads, notes)
}

/// For the strips and for a column's working copies. The rows themselves are checked later.
fn require_room(table: &Table, columns: usize) -> Result<()> {
    const WORKING_BYTES: usize = 32;
    crate::limits::require_memory(table.rows().saturating_mul(4 * columns + WORKING_BYTES))
        .map_err(|cause| Error::read(table.path(), cause))
}

fn too_many_values(table: &Table) -> Error {
    let problem = format!(
        "the values of the categories are past the limit of {} MB for a model file; leave the \
         largest column out with --ignore, or number its values and use LIBSVM",
        MOST_SCHEMA_BYTES / 1_000_000
    );
    Error::content(table.path(), problem)
}

/// `encoded` has an entry for each feature column of `input`.
fn assemble(
    table: Table,
    encoded: Vec<Encoded>,
    input: &Input,
    threads: usize,
    notes: &mut Notes,
) -> Result<Storage> {
    let mut strips = Vec::new();
    for (encoded, (column, _)) in encoded.into_iter().zip(input.feature_columns()) {
        notes.count(Event::MissingCell, encoded.missing, Some(&column.name));
        notes.count(Event::UnseenValue, encoded.unseen, Some(&column.name));
        strips.extend(encoded.strips);
    }
    // The text goes first, so that it and the rows are never held together.
    let path = table.path().to_owned();
    drop(table);
    strips::into_rows(&strips, input, threads, &path)
}

/// The cells of one column, read as what they are.
pub(crate) enum Parsed<'a> {
    Numbers(PerRow<f64>),
    Dates(Dates),
    Text(Dictionary<'a>),
    Nothing,
}

/// The features of one column.
#[derive(Default)]
struct Encoded {
    strips: Vec<Strip>,
    missing: usize,
    unseen: usize,
}

impl Encoded {
    fn new(role: &Role, parsed: &Parsed<'_>) -> Self {
        match (role, parsed) {
            (Role::Number(numeric), Parsed::Numbers(numbers)) => Self::numbers(numeric, numbers),
            (Role::Category { values }, Parsed::Text(cells)) => Self::categories(values, cells),
            (Role::Date(date), Parsed::Dates(dates)) => Self::dates(date, dates),
            _ => Self::default(),
        }
    }

    fn numbers(numeric: &Numeric, numbers: &PerRow<f64>) -> Self {
        let &Numeric {
            mean,
            offset,
            scale,
            ..
        } = numeric;
        // Centred in f64, so that a timestamp keeps its digits.
        let feature = |x: f64| ((if x.is_nan() { mean } else { x } - offset) * scale) as f32;
        let mut strips = vec![Strip::Values(numbers.map(feature))];
        if numeric.flag {
            strips.push(Strip::OneHot {
                codes: numbers.map(|x| if x.is_nan() { 0 } else { NONE }),
                width: 1,
            });
        }
        Self {
            strips,
            missing: numbers.count(f64::is_nan),
            unseen: 0,
        }
    }

    fn categories(known: &[String], Dictionary { values, codes }: &Dictionary<'_>) -> Self {
        let positions = positions(known, values);
        let is_unseen = |code: usize| positions[code] == NONE && !values[code].is_empty();
        Self {
            strips: vec![Strip::OneHot {
                codes: codes.map(|code| positions[code as usize]),
                width: known.len(),
            }],
            missing: 0,
            unseen: codes.count(|code| is_unseen(code as usize)),
        }
    }

    fn dates(date: &Date, dates: &Dates) -> Self {
        let mut encoded = Self::numbers(&date.trend, &dates.seconds);
        for (cycle, known) in date
            .cycles()
            .into_iter()
            .enumerate()
            .filter(|(_, known)| !known.is_empty())
        {
            let position = |parts: &Option<[u8; 3]>| {
                let found =
                    parts.and_then(|parts| known.iter().position(|&value| value == parts[cycle]));
                found.map_or(NONE, |position| position as u32)
            };
            let positions: Vec<u32> = dates.calendars.iter().map(position).collect();
            encoded.strips.push(Strip::OneHot {
                codes: dates.codes.map(|code| positions[code as usize]),
                width: known.len(),
            });
        }
        encoded
    }
}

/// The [`position`] of each cell, or `NONE`.
fn positions(known: &[String], cells: &[&str]) -> Vec<u32> {
    /// A search costs about as much as putting so many values in a map.
    const SEARCH: usize = 8;
    if SEARCH * cells.len() < known.len() {
        let search = |cell: &&str| position(known, cell).map_or(NONE, |found| found as u32);
        return cells.iter().map(search).collect();
    }
    let map: HashMap<&str, u32> = known.iter().map(String::as_str).zip(0..).collect();
    let look_up = |cell: &&str| map.get(&*canonical(cell)).copied().unwrap_or(NONE);
    cells.iter().map(look_up).collect()
}

/// Where a cell is among the values of a category.
pub(crate) fn position(known: &[String], cell: &str) -> Option<usize> {
    let cell = canonical(cell);
    known
        .binary_search_by(|value| value.as_str().cmp(&cell))
        .ok()
}

/// The weekday, month and hour; `None` for a missing date.
fn calendar(seconds: f64) -> Option<[u8; 3]> {
    let instant = DateTime::from_timestamp(seconds.floor() as i64, 0)
        .filter(|_| !seconds.is_nan())?
        .naive_utc();
    Some(
        [
            instant.weekday().number_from_monday(),
            instant.month(),
            instant.hour(),
        ]
        .map(|part| part as u8),
    )
}

/// pandas writes a missing date as `NaT`.
fn is_missing_date(cell: &str) -> bool {
    is_missing(cell) || cell == "NaT"
}

/// A column of dates. Each distinct one is worked out once.
pub(crate) struct Dates {
    /// For each row, the seconds since 1970, or NaN.
    seconds: PerRow<f64>,
    /// For each row, a position in `calendars`.
    codes: PerRow<u32>,
    calendars: Vec<Option<[u8; 3]>>,
}

impl Dates {
    /// `advice` ends a refusal.
    fn read(
        table: &Table,
        column: usize,
        spelling: &mut DateSpelling,
        advice: &str,
    ) -> Result<Self> {
        let dictionary = table.dictionary(column);
        let refuse = |(value, problem): (usize, String)| {
            table.refuse_cell(dictionary.row_of(value), column, problem + advice)
        };
        let seconds = (spelling.read(&dictionary.values, is_missing_date)).map_err(refuse)?;
        Ok(Self {
            calendars: seconds.iter().copied().map(calendar).collect(),
            seconds: dictionary.codes.map(|code| seconds[code as usize]),
            codes: dictionary.codes,
        })
    }
}
