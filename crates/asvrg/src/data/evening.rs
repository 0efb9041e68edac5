//! Sparse rows of very uneven length, such as raw counts.
//!
//! A row's curvature grows with its squared length, so a few long rows would set the step and the
//! columns' sizes for all the others. Rows far longer than the median therefore count for less.

use super::{Design, RowBuffer, Terms, Usage};
use crate::Result;
use crate::random::Key;

/// How many times the median row's squared length the mean one must be, and any one then may be.
const UNEVEN: f64 = 4.0;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Evening {
    /// For each column, 1 over its size.
    gains: Vec<f32>,
    longest: f64,
}

impl Evening {
    /// One for `all_terms` with this `usage`, if they need it. `terms` may be a sample of them.
    /// `remeasure` finds the usage under an evening.
    pub fn find(
        (design, terms): (&Design, &Terms),
        (all_terms, usage): (usize, &[Usage]),
        key: Key,
        remeasure: impl FnOnce(&Self) -> Result<Vec<Usage>>,
    ) -> Result<Option<Self>> {
        let first = Self::new(design, terms, usage, key);
        // The long rows inflate the sizes that they are first judged by.
        let again = || Ok(Self::new(design, terms, &remeasure(&first)?, key));
        first.is_needed(all_terms, usage).then(again).transpose()
    }

    /// One that makes rows as even as `usage`, the measure of their columns, can tell.
    fn new(design: &Design, terms: &Terms, usage: &[Usage], key: Key) -> Self {
        let mut evening = Self {
            gains: usage.iter().map(|usage| usage.size().recip()).collect(),
            longest: 0.0,
        };
        let (sample, mut buffer) = (key.sample(255, terms.len()), RowBuffer::default());
        let length = |term| evening.squared_length(design, terms.get(term).0, &mut buffer);
        let mut lengths: Vec<f64> = sample
            .into_iter()
            .map(length)
            .filter(|&l| l > 0.0)
            .collect();
        lengths.sort_by(f64::total_cmp);
        evening.longest = UNEVEN * lengths.get(lengths.len() / 2).unwrap_or(&f64::INFINITY);
        evening
    }

    /// In units of the columns' sizes, the mean squared length is the mean number of entries.
    fn is_needed(&self, terms: usize, usage: &[Usage]) -> bool {
        Usage::row_len(usage, terms) > self.longest
    }

    fn squared_length(&self, design: &Design, row: usize, buffer: &mut RowBuffer) -> f64 {
        let entries = design.row(row, buffer).iter();
        entries
            .map(|(j, a)| (f64::from(a) * f64::from(self.gains[j])).powi(2))
            .sum()
    }

    pub(super) fn apply(&self, design: &Design, terms: &Terms) -> Terms {
        let discounted = self.discount(design, terms);
        let growth = terms.len() as f64 / discounted.weight();
        discounted.scaled(growth)
    }

    /// The same without bringing the mean weight back to 1.
    pub fn discount(&self, design: &Design, terms: &Terms) -> Terms {
        let mut buffer = RowBuffer::default();
        terms.reweighted(|row| {
            (self.longest / self.squared_length(design, row, &mut buffer)).clamp(1e-30, 1.0)
        })
    }
}
