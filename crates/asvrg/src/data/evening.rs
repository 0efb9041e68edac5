//! Sparse rows of very uneven length, such as raw counts.
//!
//! A row's curvature grows with its squared length, so a few long rows would set the step and the
//! columns' sizes for all the others. Rows far longer than the median therefore count for less.

use super::{Design, RowBuffer, Terms, Usage};
use crate::random::Key;

/// How many times the median row's squared length the mean one must be, and any one then may be.
const UNEVEN: f64 = 4.0;

pub(crate) struct Evening {
    /// For each column, 1 over its size.
    gains: Vec<f32>,
    longest: f64,
}

impl Evening {
    /// One that makes rows as even as `usage`, the measure of their columns, can tell.
    pub(super) fn new(design: &Design, terms: &Terms, usage: &[Usage], key: Key) -> Self {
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
    pub(super) fn is_needed(&self, terms: &Terms, usage: &[Usage]) -> bool {
        let entries: f64 = usage.iter().map(|usage| f64::from(usage.count)).sum();
        entries / terms.len() as f64 > self.longest
    }

    fn squared_length(&self, design: &Design, row: usize, buffer: &mut RowBuffer) -> f64 {
        let entries = design.row(row, buffer).iter();
        entries
            .map(|(j, a)| (f64::from(a) * f64::from(self.gains[j])).powi(2))
            .sum()
    }

    pub(super) fn apply(&self, design: &Design, terms: &Terms) -> Terms {
        let mut buffer = RowBuffer::default();
        terms.reweighted(|row| {
            (self.longest / self.squared_length(design, row, &mut buffer)).clamp(1e-30, 1.0)
        })
    }
}
