//! Columns in the units that a fit works in: x̂ = (clamp(x) − offset)·gain, applied as rows are read.

use super::{Bound, Design, Elements, Matrix, Recoding, outliers};
use crate::Result;
use crate::kernel::lightly_vectorized;
use crate::parallel::Team;
use crate::random::Key;

/// Rows behind the columns' means and variances.
const SAMPLE: usize = 1024;
/// No standardised value lies further than this from the others, however rare it is.
const WIDEST_RANGE: f64 = 32.0;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Scaling {
    pub offset: Vec<f64>,
    /// 0 for a constant column, whose work the bias does.
    pub gain: Vec<f64>,
    /// For the few columns that have any, in their order.
    pub bounds: Vec<Bound>,
}

/// Columns whose sums are kept in registers together.
const LANES: usize = 4;
/// Rows that are read before their sums are taken.
const ROWS_AT_ONCE: usize = 8;

/// Sums over the sampled rows, for `LANES` columns.
#[derive(Clone, Copy, Default)]
struct Moments {
    /// Of the distance above the column's least value, which loses no digits to a large offset.
    sum: [f64; LANES],
    squares: [f64; LANES],
    at_low: [f64; LANES],
    at_high: [f64; LANES],
    zeros: [f64; LANES],
}

impl Scaling {
    pub fn identity(columns: usize) -> Self {
        Self::centring(&vec![0.0; columns], &[])
    }

    pub fn centring(offset: &[f64], bounds: &[Bound]) -> Self {
        Self {
            offset: offset.to_vec(),
            gain: vec![1.0; offset.len()],
            bounds: bounds.to_vec(),
        }
    }

    /// x̂ for one value.
    #[inline]
    pub fn apply(&self, column: usize, value: f64) -> f64 {
        let value = match self.bounds.binary_search_by_key(&column, |b| b.column) {
            Ok(at) => value.clamp(self.bounds[at].low, self.bounds[at].high),
            Err(_) => value,
        };
        (value - self.offset[column]) * self.gain[column]
    }

    /// Standardises the columns of `matrix`. `ridge` is added to each variance, so that a penalty
    /// on a tiny column's weight does not become the stiffest part of the problem.
    pub fn estimate(matrix: &Matrix, ridge: f64, key: Key, team: &Team) -> Result<Self> {
        Self::within(matrix, matrix.ranges(team)?, ridge, key, team)
    }

    /// As [`estimate`](Self::estimate), after clamping the columns to the `given` bounds, or else
    /// to ones that cut off their gross outliers.
    pub fn robust(
        matrix: &Matrix,
        given: Option<&[Bound]>,
        ridge: f64,
        key: Key,
        team: &Team,
    ) -> Result<Self> {
        let mut ranges = matrix.ranges(team)?;
        let bounds = match (given, matrix.elements) {
            (Some(bounds), _) => bounds.to_vec(),
            (None, Elements::U8(_)) => Vec::new(),
            (None, _) => {
                let design = Design::new(matrix.into(), &Recoding::default());
                let extremes = |j: usize| <[f64; 2]>::from(ranges[j]).map(|x| x * matrix.scale);
                outliers::find((&design, matrix.rows()), extremes, key, team)?
            }
        };
        for &Bound { column, low, high } in &bounds {
            let clamp = |stored: f64| stored.clamp(low / matrix.scale, high / matrix.scale);
            ranges[column] = (clamp(ranges[column].0), clamp(ranges[column].1));
        }
        let scaling = Self::within(matrix, ranges, ridge, key, team)?;
        Ok(Self { bounds, ..scaling })
    }

    /// From the stored values, each clamped to its column's range.
    fn within(
        matrix: &Matrix,
        ranges: Vec<(f64, f64)>,
        ridge: f64,
        key: Key,
        team: &Team,
    ) -> Result<Self> {
        let padded = ranges.iter().copied().chain([(0.0, 0.0); LANES - 1]);
        let (lows, highs): (Vec<f64>, Vec<f64>) =
            padded.take(ranges.len().next_multiple_of(LANES)).unzip();
        let sample = key.sample(SAMPLE, matrix.rows());
        let parts = team.split(sample.len(), |part| {
            Moments::of(matrix, &sample[part], &lows, &highs)
        })?;
        let mut scaling = Self::identity(matrix.columns());
        for (j, (low, high)) in ranges.into_iter().enumerate() {
            let mean = |of: fn(&Moments) -> &[f64; LANES]| {
                parts
                    .iter()
                    .map(|part| of(&part[j / LANES])[j % LANES])
                    .sum::<f64>()
                    / sample.len() as f64
            };
            let above = mean(|m| &m.sum);
            // The variance among the rows that use the column. The plain variance would blow up a
            // rare flag or a border pixel, which the model would then overfit.
            let used = 1.0 - mean(|m| &m.at_low).max(mean(|m| &m.at_high));
            let variance = match used > 0.0 {
                true => (mean(|m| &m.squares) - above * above) / used,
                false => (high - low).powi(2),
            };
            let variance = variance.max(((high - low) / WIDEST_RANGE).powi(2));
            let spread = (variance * matrix.scale.powi(2) + ridge).sqrt();
            let varies = high > low && spread > 1e-36;
            scaling.gain[j] = if varies { 1.0 / spread } else { 0.0 };

            // Centring would fill in the zeros, and where they are common the mean is small anyway.
            let rounded = f64::from((low + above) as f32);
            let is_coarse = (rounded - (low + above)).abs() > 1e-6 * variance.sqrt();
            let centre = match matrix.elements {
                _ if mean(|m| &m.zeros) >= 0.25 => 0.0,
                Elements::F64(_) if is_coarse => low + above,
                _ => rounded,
            };
            scaling.offset[j] = centre * matrix.scale;
        }
        Ok(scaling)
    }
}

impl Moments {
    /// `lows` and `highs` are padded to whole lanes.
    fn of(matrix: &Matrix, rows: &[usize], lows: &[f64], highs: &[f64]) -> Vec<Self> {
        let mut values = vec![0.0; ROWS_AT_ONCE * lows.len()];
        let (lows, highs) = (lows.as_chunks().0, highs.as_chunks().0);
        let mut all = vec![Self::default(); lows.len()];
        lightly_vectorized(
            #[inline(always)]
            || {
                for rows in rows.chunks(ROWS_AT_ONCE) {
                    for (&row, values) in rows.iter().zip(values.chunks_mut(LANES * all.len())) {
                        matrix.unscaled_row(row, values);
                    }
                    let values = values.as_chunks().0;
                    for (group, moments) in all.iter_mut().enumerate() {
                        let mut sums = *moments;
                        for i in 0..rows.len() {
                            sums.add(values[i * lows.len() + group], lows[group], highs[group]);
                        }
                        *moments = sums;
                    }
                }
            },
        );
        all
    }

    #[inline(always)]
    fn add(&mut self, values: [f64; LANES], lows: [f64; LANES], highs: [f64; LANES]) {
        for l in 0..LANES {
            let x = if values[l] < lows[l] {
                lows[l]
            } else {
                values[l]
            };
            let x = if x > highs[l] { highs[l] } else { x };
            self.sum[l] += x - lows[l];
            self.squares[l] += (x - lows[l]) * (x - lows[l]);
            self.at_low[l] += if x == lows[l] { 1.0 } else { 0.0 };
            self.at_high[l] += if x == highs[l] { 1.0 } else { 0.0 };
            self.zeros[l] += if x == 0.0 { 1.0 } else { 0.0 };
        }
    }
}
