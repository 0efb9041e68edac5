//! Numbers as tables spell them: `-1.5e3`, but also `1.234,50 €`, `($1,200.00)` and `12%`.

use std::ops::Range;

use super::decimal::short_decimal;
use crate::error::quoted;
use crate::options::DecimalMark;

const MISSING: [&str; 7] = ["", "NA", "N/A", "#N/A", "NaN", "null", "None"];
const UNITS: [char; 9] = ['%', '$', '€', '£', '¥', '₹', '₩', '₽', '₺'];
/// The unit of a column whose numbers have no sign of one.
const PLAIN: char = '1';
/// These group thousands whatever the decimal mark is.
const GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// Whether a cell in a column of numbers stands for no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING
        .iter()
        .any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// A finite number written plainly, with a decimal point.
#[inline]
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    fast_float2::parse(text)
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// Whether a cell is a number in any spelling, even an ambiguous one.
pub(crate) fn is_number(cell: &str) -> bool {
    parse_number(cell).is_some() || Readings::of(cell).is_some()
}

/// Whether a cell is a number that has a comma for its decimal mark, or may have.
pub(super) fn has_decimal_comma(cell: &str) -> bool {
    cell.contains(',') && Readings::of(cell).is_some_and(|readings| readings.comma.is_some())
}

/// Whether a column has whole numbers, and no point that could not group thousands.
pub(super) fn may_group_by_points<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let mut has_whole = false;
    for cell in cells {
        if !cell.contains('.') {
            has_whole = has_whole || is_number(cell);
        } else if Readings::of(cell).is_some_and(|readings| readings.comma.is_none()) {
            return false;
        }
    }
    has_whole
}

/// What is known about the decimal mark of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marks {
    Unknown,
    /// Decimal commas occur, so a `1.234` may well mean a thousand and more.
    CommaSeen,
    Given(DecimalMark),
}

/// Why a cell gives no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    Missing,
    Word,
    TooLarge,
    Ambiguous,
    OtherUnit(char),
    MixedPercent,
}

impl Problem {
    pub(crate) fn explain(self, cell: &str) -> String {
        let (has_comma, cell) = (cell.contains(','), quoted(cell));
        match self {
            Self::Missing => format!("{cell} is a missing value; fill it in or remove the row"),
            Self::Word => format!("{cell} is not a number; correct or empty the cell"),
            Self::TooLarge => {
                format!("{cell} is not a finite number within float32; correct or empty the cell")
            }
            Self::Ambiguous if !has_comma => format!(
                "{cell} is ambiguous; pass --decimal-point if points are decimal marks, or \
                 --decimal-comma if they group thousands"
            ),
            Self::MixedPercent => format!(
                "{cell} mixes percentages and plain numbers in one column; write % in every cell \
                 or in none, in training and afterwards alike"
            ),
            Self::Ambiguous => format!(
                "{cell} is ambiguous; pass --decimal-comma if commas are decimal marks, or \
                 --decimal-point if they group thousands"
            ),
            Self::OtherUnit(unit) => {
                format!("{cell} is not in {unit} like the column's earlier cells; use one unit")
            }
        }
    }
}

/// Reads the numbers of one column, and holds them to one unit.
pub(crate) struct NumberReader {
    marks: Marks,
    unit: Option<char>,
    /// Whether a number other than zero has come without a percent sign.
    has_plain: bool,
}

impl NumberReader {
    /// `unit` is that of the column's earlier cells, in this file or in training.
    pub(super) fn new(marks: Marks, unit: Option<char>) -> Self {
        Self {
            marks,
            unit: unit.filter(|&unit| unit != PLAIN),
            has_plain: unit.is_some_and(|unit| unit != '%'),
        }
    }

    /// `None` until a cell has shown it.
    pub(super) fn unit(&self) -> Option<char> {
        self.unit.or(self.has_plain.then_some(PLAIN))
    }

    /// [`Self::read`] for a `range` of `text`, which is quicker for being able to look around it.
    #[inline(always)]
    pub(super) fn read_in(&mut self, text: &str, range: Range<usize>) -> Result<f64, Problem> {
        if self.has_plain
            && self.point_is_decimal()
            && let Some(tail) = text.as_bytes()[..range.end].last_chunk()
            && let Some(number) = short_decimal(tail, range.end - range.start)
        {
            return Ok(number);
        }
        self.read(&text[range])
    }

    fn point_is_decimal(&self) -> bool {
        matches!(
            self.marks,
            Marks::Unknown | Marks::Given(DecimalMark::Point)
        )
    }

    pub(crate) fn read(&mut self, cell: &str) -> Result<f64, Problem> {
        let (number, is_percent) = match parse_number(cell) {
            Some(number) if self.point_is_decimal() || !cell.contains('.') => (number, false),
            _ => (self.read_formatted(cell)?, cell.contains('%')),
        };
        // Beside `12%`, a `15` could be 15% or 1500%. Only zero is the same either way.
        self.has_plain |= !is_percent && number != 0.0;
        if self.unit == Some('%') && self.has_plain {
            return Err(Problem::MixedPercent);
        }
        if number.abs() <= f64::from(f32::MAX) {
            Ok(number)
        } else {
            Err(Problem::TooLarge)
        }
    }

    fn read_formatted(&mut self, cell: &str) -> Result<f64, Problem> {
        let Some(Readings { point, comma, unit }) = Readings::of(cell) else {
            return Err(if is_missing(cell) {
                Problem::Missing
            } else if cell.parse::<f64>().is_ok() {
                Problem::TooLarge
            } else {
                Problem::Word
            });
        };
        match (self.unit, unit) {
            (Some(earlier), Some(unit)) if earlier != unit => {
                return Err(Problem::OtherUnit(earlier));
            }
            _ => self.unit = self.unit.or(unit),
        }
        match (point, comma, self.marks) {
            (Some(number), None, _) => Ok(number),
            (Some(number), _, Marks::Given(DecimalMark::Point)) => Ok(number),
            (Some(number), Some(other), _) if number == other => Ok(number),
            (Some(number), _, Marks::Unknown) if !cell.contains(',') => Ok(number),
            (_, Some(number), Marks::Given(DecimalMark::Comma)) => Ok(number),
            (None, Some(number), Marks::CommaSeen) => Ok(number),
            (_, Some(number), Marks::CommaSeen) if cell.contains(',') => Ok(number),
            // Even `1,5` is not sure to be a number: it could list two choices.
            _ => Err(Problem::Ambiguous),
        }
    }
}

/// The values of a cell under either decimal mark. It has at least one.
struct Readings {
    point: Option<f64>,
    comma: Option<f64>,
    unit: Option<char>,
}

impl Readings {
    fn of(cell: &str) -> Option<Self> {
        // Accountants put a negative amount in brackets.
        let bracketed = cell
            .strip_prefix('(')
            .and_then(|inner| inner.strip_suffix(')'));
        let (minus_before, text) = without_sign(bracketed.unwrap_or(cell));
        let (unit, text) = match text.strip_prefix(UNITS) {
            Some(rest) => (text.chars().next(), rest.trim_start()),
            None => match text.strip_suffix(UNITS) {
                Some(rest) => (text.chars().next_back(), rest.trim_end()),
                None => (None, text),
            },
        };
        let (minus_after, digits) = without_sign(text);
        // Ledgers put the minus last, but `12.-` is a price with no cents.
        let trailing = (digits.strip_suffix(['-', '−']))
            .filter(|rest| rest.ends_with(|last: char| last.is_ascii_digit()));
        let digits = trailing.unwrap_or(digits);
        let sign = match [
            bracketed.is_some(),
            minus_before,
            minus_after,
            trailing.is_some(),
        ]
        .map(u8::from)
        .iter()
        .sum()
        {
            0_u8 => 1.0,
            1 => -1.0,
            _ => return None,
        };
        let divisor = if unit == Some('%') { 100.0 } else { 1.0 };
        let [point, comma] = [('.', ','), (',', '.')]
            .map(|(mark, grouper)| Some(sign * unsigned(digits, mark, grouper)? / divisor));
        point.or(comma).map(|_| Self { point, comma, unit })
    }
}

fn without_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix(['-', '−']) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Digits with a decimal `mark`, whose thousands may be grouped.
fn unsigned(text: &str, mark: char, grouper: char) -> Option<f64> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
        return None;
    }
    let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
    let mut groups = whole.split(|character| character == grouper || GROUPERS.contains(&character));
    let mut plain = groups.next()?.to_owned();
    let may_be_grouped = plain.len() <= 3 && !plain.starts_with('0');
    for group in groups {
        if !may_be_grouped || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain.push_str(group);
    }
    if let Some(digits) = fraction.strip_prefix(mark) {
        plain.extend([".", digits]);
    }
    parse_number(&plain)
}
