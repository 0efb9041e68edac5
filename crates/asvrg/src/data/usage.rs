//! How often each column is used, and how large its values are.

use std::ops::Range;

use super::{Design, Reader, RowBuffer, Terms};
use crate::kernel::vectorized;
use crate::parallel::Team;
use crate::{Error, Result};

/// Terms whose squares one float32 sum can take without stalling.
const SHORT_SUM: usize = 1 << 21;

/// How the terms use one column.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Usage {
    /// The terms in which it is not zero.
    pub count: u32,
    /// The weighted sum of its squares.
    pub squares: f32,
}

impl Usage {
    /// The mean non-zeros in each of so many `terms`.
    pub fn row_len(columns: &[Self], terms: usize) -> f64 {
        let entries: u64 = columns.iter().map(|usage| u64::from(usage.count)).sum();
        entries as f64 / terms as f64
    }

    /// The root mean square of the column where it is not zero, or 1 if it never is.
    pub fn size(&self) -> f32 {
        let size = (self.squares / self.count as f32).sqrt();
        if size > 1e-15 { size } else { 1.0 }
    }
}

fn sparse_usage(design: &Design, terms: &Terms, part: Range<usize>) -> Vec<Usage> {
    let (mut usage, mut buffer) = (vec![Usage::default(); design.columns], RowBuffer::default());
    for (row, weight) in part.map(|term| terms.get(term)) {
        for (j, a) in design.row(row, &mut buffer).iter() {
            usage[j].count += 1;
            usage[j].squares += weight as f32 * a * a;
        }
    }
    usage
}

fn dense_usage(reader: &Reader, terms: &Terms, part: Range<usize>) -> Vec<Usage> {
    // Each place in a tile has its own sums, so that short rows too make long loops.
    let columns = reader.matrix().columns();
    let (rows, mut tile) = ((1024 / columns).max(1), Vec::<f32>::new());
    let (mut counts, mut squares) = (vec![0; rows * columns], vec![0.0; rows * columns]);
    for first in part.clone().step_by(rows) {
        let term = |i| terms.get(first + i);
        reader.read_list(rows.min(part.end - first), |i| term(i).0, &mut tile);
        vectorized(
            #[inline(always)]
            || {
                (counts.iter_mut().zip(&tile))
                    .for_each(|(count, &a)| *count += u32::from(a != 0.0));
                for (i, row) in tile
                    .chunks_mut(columns)
                    .enumerate()
                    .filter(|_| terms.is_weighted())
                {
                    let factor = term(i).1.sqrt() as f32;
                    row.iter_mut().for_each(|a| *a *= factor);
                }
                (squares.iter_mut().zip(&tile)).for_each(|(sum, a)| *sum += a * a);
            },
        );
    }
    let of_column = |j: usize| Usage {
        count: counts[j..].iter().step_by(columns).sum(),
        squares: squares[j..].iter().step_by(columns).sum(),
    };
    (0..columns).map(of_column).collect()
}

pub(crate) fn measure(design: &Design, terms: &Terms, team: &Team) -> Result<Vec<Usage>> {
    let merge = |mut total: Vec<Usage>, part: Vec<Usage>| {
        for (total, part) in total.iter_mut().zip(part) {
            total.count += part.count;
            total.squares += part.squares;
        }
        total
    };
    let of_terms = |part| match design.reader() {
        Some(reader) => dense_usage(reader, terms, part),
        None => sparse_usage(design, terms, part),
    };
    let parts = team.split(terms.len(), |part| {
        let spans = part
            .clone()
            .step_by(SHORT_SUM)
            .map(|first| first..part.end.min(first + SHORT_SUM));
        spans.map(of_terms).reduce(merge)
    })?;
    let total = parts
        .into_iter()
        .flatten()
        .reduce(merge)
        .unwrap_or_default();
    match total.iter().position(|usage| !usage.squares.is_finite()) {
        Some(j) => Err(Error::Data(format!(
            "the squares of column {} overflow float32; scale it down",
            j + 1
        ))),
        None => Ok(total),
    }
}
