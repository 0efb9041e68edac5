//! Recognises a last row that sums up the others, as spreadsheets add.

use super::number::is_number;
use super::{Table, normalised};
use crate::error::Result;

const HEADINGS: [&str; 9] = [
    "total",
    "totals",
    "grandtotal",
    "sum",
    "totale",
    "totaal",
    "summe",
    "gesamt",
    "合計",
];

/// Leaves room for cells that were rounded after they were summed.
const TOLERANCE: f64 = 1e-6;

/// Shows its visitor every batch of a table.
type Scan<'a> = &'a dyn Fn(&mut dyn FnMut(&Table)) -> Result<()>;

/// Whether the row at the `end` of a table has a heading like `Total`, or else has a gap and
/// otherwise only the sums of the rows above it. Most rows can be cleared without a `scan`.
pub(crate) fn ends_with_totals(end: &Table, scan: Scan<'_>) -> Result<bool> {
    let (last, width) = (end.rows() - 1, end.filled_width());
    let filled: Vec<(usize, &str)> = (0..width)
        .map(|column| (column, end.cell(last, column)))
        .filter(|(_, cell)| !cell.is_empty())
        .collect();
    if let [(column, heading), rest @ ..] = &filled[..]
        && HEADINGS.contains(&normalised(heading).trim_end_matches(':'))
        && rest.iter().any(|(_, cell)| is_number(cell))
    {
        let (mut rows, mut headed) = (0, 0);
        scan(&mut |table| {
            rows += table.rows();
            headed += table.cells(*column).filter(|cell| cell == heading).count();
        })?;
        return Ok(rows > 1 && headed == 1);
    }

    let sum = |&(column, cell): &(usize, &str)| {
        Some(Sum {
            column,
            total: end.number_reader(column, None).read(cell).ok()?,
            of_all: 0.0,
            equal_cells: 0,
        })
    };
    let sums: Option<Vec<Sum>> = filled.iter().map(sum).collect();
    let Some(mut sums) = sums.filter(|sums| (1..width).contains(&sums.len())) else {
        return Ok(false);
    };
    // One column is nearly always enough to show that they are no sums.
    let (first, others) = sums.split_at_mut(1);
    for sums in [first, others] {
        scan(&mut |table| sums.iter_mut().for_each(|sum| sum.add(table)))?;
        if !sums.iter().all(Sum::holds) {
            return Ok(false);
        }
    }
    // Among labels like 1 and -1, an ordinary value can be the sum by chance.
    Ok((sums.iter()).any(|sum| sum.total != 0.0 && sum.equal_cells == 1))
}

struct Sum {
    column: usize,
    /// The last cell.
    total: f64,
    /// These two include it.
    of_all: f64,
    equal_cells: usize,
}

impl Sum {
    fn add(&mut self, table: &Table) {
        let Ok(numbers) = table.numbers(self.column, &mut None, "") else {
            self.of_all = f64::NAN;
            return;
        };
        self.of_all += numbers
            .iter()
            .filter(|number| !number.is_nan())
            .sum::<f64>();
        self.equal_cells += numbers.count(|number| number == self.total);
    }

    fn holds(&self) -> bool {
        (self.of_all - 2.0 * self.total).abs() <= TOLERANCE * self.total.abs()
    }
}
