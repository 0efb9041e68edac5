//! Columns in the units that a fit works in: x̂ = (clamp(x) − offset)·gain, applied as rows are read.

use super::{Bound, Design, Elements, Matrix, Recoding, outliers};
use crate::Result;
use crate::kernel::{Block, vectorized};
use crate::parallel::Team;
use crate::random::Key;
use crate::real::Real;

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

/// Sums over the sampled rows, one entry for each column.
struct Moments {
    /// Of the distance above the column's least value, which loses no digits to a large offset.
    sum: Vec<f64>,
    squares: Vec<f64>,
    at_low: Vec<f64>,
    at_high: Vec<f64>,
    zeros: Vec<f64>,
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
        let (lows, highs): (Vec<f64>, Vec<f64>) = ranges.iter().copied().unzip();
        let sample = key.sample(SAMPLE, matrix.rows());
        let parts = team.split(sample.len(), |part| {
            Moments::of(matrix, &sample[part], &lows, &highs)
        })?;
        let mut scaling = Self::identity(matrix.columns());
        for (j, (low, high)) in ranges.into_iter().enumerate() {
            let mean = |of: fn(&Moments) -> &[f64]| {
                parts.iter().map(|part| of(part)[j]).sum::<f64>() / sample.len() as f64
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
            let centre = match matrix.elements {
                _ if mean(|m| &m.zeros) >= 0.25 => 0.0,
                Elements::F64(_) => low + above,
                _ => f64::from((low + above) as f32),
            };
            scaling.offset[j] = centre * matrix.scale;
        }
        Ok(scaling)
    }
}

impl Moments {
    fn of(matrix: &Matrix, rows: &[usize], lows: &[f64], highs: &[f64]) -> Self {
        let columns = matrix.columns();
        let [
            mut row_values,
            mut sum,
            mut squares,
            mut at_low,
            mut at_high,
            mut zeros,
        ] = std::array::from_fn(|_| vec![0.0; columns]);
        vectorized(
            #[inline(always)]
            || {
                for &row in rows {
                    matrix.unscaled_row(row, &mut row_values);
                    for ((x, &low), &high) in row_values.iter_mut().zip(lows).zip(highs) {
                        *x = x.max(low).min(high);
                    }
                    let values = || row_values.iter().copied();
                    accumulate(&mut sum, values().zip(lows).map(|(x, low)| x - low));
                    accumulate(
                        &mut squares,
                        values().zip(lows).map(|(x, low)| (x - low).powi(2)),
                    );
                    accumulate(
                        &mut at_low,
                        values().zip(lows).map(|(x, &low)| f64::from(x == low)),
                    );
                    accumulate(
                        &mut at_high,
                        values().zip(highs).map(|(x, &top)| f64::from(x == top)),
                    );
                    accumulate(&mut zeros, values().map(|x| f64::from(x == 0.0)));
                }
            },
        );
        Self {
            sum,
            squares,
            at_low,
            at_high,
            zeros,
        }
    }
}

#[inline(always)]
fn accumulate(sums: &mut [f64], values: impl Iterator<Item = f64>) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += value);
}

/// Reads the rows of one matrix in standardised units.
#[derive(Clone)]
pub(crate) struct Reader<'a, T> {
    matrix: Matrix<'a>,
    /// Offset and gain for the stored values, in f64 for f64 rows and otherwise in `T`.
    wide: [Vec<f64>; 2],
    narrow: [Vec<T>; 2],
    bounds: Vec<Bound>,
}

impl<'a, T: Real> Reader<'a, T> {
    pub fn new(matrix: Matrix<'a>, scaling: &Scaling) -> Self {
        let offset = scaling
            .offset
            .iter()
            .map(|offset| offset / matrix.scale)
            .collect();
        let gain = scaling
            .gain
            .iter()
            .map(|gain| gain * matrix.scale)
            .collect();
        let wide: [Vec<f64>; 2] = [offset, gain];
        let narrow = wide
            .each_ref()
            .map(|values| values.iter().map(|&v| T::of(v)).collect());
        Self {
            matrix,
            wide,
            narrow,
            bounds: scaling.bounds.clone(),
        }
    }

    /// Writes `rows` into the first rows of `tile`, each followed by a constant 1.
    pub fn fill(&self, tile: &mut Block<T>, rows: impl Iterator<Item = usize>) {
        vectorized(
            #[inline(always)]
            || {
                let mut rows = rows.enumerate().peekable();
                while let Some((i, row)) = rows.next() {
                    if let Some(&(_, next)) = rows.peek() {
                        self.prefetch(next);
                    }
                    if let [values @ .., constant] = tile.row_mut(i) {
                        self.read(row, values);
                        *constant = T::one();
                    }
                }
            },
        );
    }

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        self.matrix.prefetch(row);
    }

    pub fn columns(&self) -> usize {
        self.matrix.columns()
    }

    #[inline(always)]
    pub fn read(&self, row: usize, out: &mut [T]) {
        #[inline(always)]
        fn standardise<E: Copy, W: Real, T>(
            (stored, out): (&[E], &mut [T]),
            [offset, gain]: &[Vec<W>; 2],
            (before, after): (impl Fn(E) -> W, impl Fn(W) -> T),
        ) {
            for (((out, &x), &offset), &gain) in out.iter_mut().zip(stored).zip(offset).zip(gain) {
                *out = after((before(x) - offset) * gain);
            }
        }
        match self.matrix.slice_rows(row..row + 1).elements {
            Elements::U8(row) => {
                standardise((row, out), &self.narrow, (|x| T::of(f64::from(x)), |x| x))
            }
            Elements::F32(row) => {
                standardise((row, out), &self.narrow, (|x| T::of(f64::from(x)), |x| x))
            }
            Elements::F64(row) => standardise((row, out), &self.wide, (|x| x, T::of)),
        }
        for &Bound { column, low, high } in &self.bounds {
            let value = self.matrix.value(row, column);
            // An infinite value stays, and so is noticed.
            if value.is_finite() {
                let stored = value.clamp(low, high) / self.matrix.scale;
                out[column] = T::of((stored - self.wide[0][column]) * self.wide[1][column]);
            }
        }
    }

    /// The share of values that are not zero and their mean square, judged on a few rows.
    pub fn survey(&self) -> (f64, f64) {
        let (rows, columns) = (self.matrix.rows(), self.matrix.columns());
        let sample = Key(0).sample(64, rows);
        let mut values = vec![T::zero(); columns];
        let (mut non_zeros, mut squares) = (0, 0.0);
        for &row in &sample {
            self.read(row, &mut values);
            non_zeros += values.iter().filter(|value| !value.is_zero()).count();
            squares += crate::kernel::dot(&values, &values);
        }
        let cells = (sample.len() * columns).max(1) as f64;
        (non_zeros as f64 / cells, squares / cells)
    }
}
