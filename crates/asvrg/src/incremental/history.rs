//! What a stream of batches leaves behind, and the units that follow from it.

use crate::data::{
    Bound, Dataset, Design, Recoding, RowBuffer, Rows, Scaling, TargetScaling, Terms,
};
use crate::{Error, Loss, Result};

/// With fewer rows a column's deviation means little, so it is measured by its size, uncentred.
const LEAST_TO_CENTRE: f64 = 8.0;
/// No centred value is further from the mean than this many units.
const WIDEST_REACH: f64 = 8.0;
/// A column with fewer values than this may yet turn out to be of quite another size.
const FEW_VALUES: f64 = 32.0;

/// Running statistics of some numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    /// How many there were.
    pub count: f64,
    /// Their mean.
    pub mean: f64,
    /// The sum of their squared distances from it.
    pub scatter: f64,
    /// The furthest that one was from the mean of those before it.
    pub reach: f64,
}

impl Moments {
    /// Welford's update, which loses no digits to a large mean.
    #[inline]
    fn add(&mut self, value: f64) {
        let distance = value - self.mean;
        if self.count > 0.0 {
            self.reach = self.reach.max(distance.abs());
        }
        self.count += 1.0;
        self.mean += distance / self.count;
        self.scatter += distance * (value - self.mean);
    }

    #[inline]
    fn add_unless_zero(&mut self, value: f64) {
        if value != 0.0 {
            self.add(value);
        }
    }

    /// The same numbers, with zeros added to make `count` in all.
    fn padded(&self, count: f64) -> Self {
        let (share, zeros) = (self.count / count, count - self.count);
        Self {
            count,
            mean: share * self.mean,
            scatter: self.scatter + share * zeros * self.mean * self.mean,
            reach: self.reach.max(zeros.min(1.0) * self.mean.abs()),
        }
    }

    fn mean_square_from(&self, centre: f64) -> f64 {
        self.scatter / self.count + (self.mean - centre).powi(2)
    }

    /// The unit of a column with these non-zeros in so many `rows`, once `offset` is subtracted.
    fn unit(&self, offset: f64, rows: f64) -> f64 {
        let all = self.padded(rows);
        let unit = match offset != 0.0 && all.reach > 0.0 {
            true => (all.mean_square_from(offset).sqrt()).max(all.reach / WIDEST_REACH),
            false => self.mean_square_from(0.0).sqrt(),
        };
        if unit > 1e-15 { unit } else { 1.0 }
    }
}

/// What `fit_batch` carries from one batch to the next: a few numbers for each column, output and
/// hidden unit, and no rows. A stream begins with the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// The rows that the model was trained on before this stream, which make its steps shorter.
    pub earlier_rows: f64,
    /// The rows of the stream so far.
    pub rows: f64,
    /// Their total weight.
    pub weight: f64,
    /// Of each column's non-zeros.
    pub columns: Vec<Moments>,
    /// Of each output's targets, unless those are classes.
    pub targets: Vec<Moments>,
    /// The sum of the squared gradients by the weights from each column, and then by those from
    /// each bias and hidden unit. A factorization machine has two for each column.
    pub gradients: Vec<f64>,
}

/// What to subtract from the columns.
#[derive(Clone, Copy)]
pub(crate) enum Centring<'a> {
    None,
    /// The running mean, where zeros are rare.
    Running,
    Fixed(&'a [f64]),
}

/// A column whose weights must shrink to a `share`, keeping the scores of rows at its `centre`.
pub(crate) struct Outgrown {
    pub column: usize,
    pub share: f64,
    pub centre: f64,
}

impl Outgrown {
    /// For `weights` of `width` to a column, in a model that subtracts the centre itself.
    pub fn shrink(&self, weights: &mut [f32], width: usize) {
        let own = weights[self.column * width..][..width].iter_mut();
        own.for_each(|weight| *weight *= self.share as f32);
    }
}

impl History {
    /// For a model that a `fit` has trained on so many rows.
    pub fn after(rows: usize) -> Self {
        Self {
            earlier_rows: rows as f64,
            ..Self::default()
        }
    }

    /// All the rows behind the model.
    pub(crate) fn rows_seen(&self) -> usize {
        (self.earlier_rows + self.rows) as usize
    }

    /// Whether a model of this stream began on too few rows or targets to have known its units.
    /// Weights that were drawn at random then are of the wrong size, and are best drawn again.
    pub(crate) fn is_premature(&self) -> bool {
        let is_constant = |targets: &Moments| targets.count > 0.0 && targets.scatter == 0.0;
        let is_young = self.rows < LEAST_TO_CENTRE || self.targets.iter().all(is_constant);
        self.earlier_rows == 0.0 && self.rows > 0.0 && is_young
    }

    /// Makes room for a model, or refuses if it is not the one of the batches so far.
    pub(super) fn fit_to(&mut self, lens: [usize; 3]) -> Result<()> {
        if self.rows == 0.0 {
            self.columns = vec![Moments::default(); lens[0]];
            self.targets = vec![Moments::default(); lens[1]];
            self.gradients = vec![0.0; lens[2]];
        }
        match lens == [self.columns.len(), self.targets.len(), self.gradients.len()] {
            true => Ok(()),
            false => Err(Error::Model(
                "the earlier batches were for a model of another shape".into(),
            )),
        }
    }

    pub(super) fn add(&mut self, batch: &Dataset, terms: &Terms, bounds: &[Bound]) {
        match batch.rows {
            Rows::Dense(matrix) => {
                let mut values = vec![0.0; matrix.columns()];
                for (row, _) in terms.iter() {
                    matrix.read_row(row, &mut values);
                    for b in bounds {
                        values[b.column] = values[b.column].clamp(b.low, b.high);
                    }
                    let pairs = self.columns.iter_mut().zip(&values);
                    pairs.for_each(|(column, &a)| column.add_unless_zero(a));
                }
            }
            Rows::Sparse(_) => {
                let clamping = Recoding::centring(&vec![0.0; self.columns.len()], bounds);
                let design = Design::new(batch.rows, &clamping);
                let mut buffer = RowBuffer::default();
                for (row, _) in terms.iter() {
                    let entries = design.row(row, &mut buffer).iter();
                    entries.for_each(|(j, a)| self.columns[j].add_unless_zero(a.into()));
                }
            }
        }
        let (values, outputs) = (batch.targets.values(), self.targets.len());
        for (row, _) in terms.iter().filter(|_| !values.is_empty()) {
            let pairs = self.targets.iter_mut().zip(&values[row * outputs..]);
            pairs.for_each(|(moments, &y)| moments.add(y));
        }
        self.rows += terms.len() as f64;
    }

    pub(super) fn input_scaling(&self, centring: Centring) -> Scaling {
        let of_column = |(j, column): (usize, &Moments)| {
            let is_full = self.rows >= LEAST_TO_CENTRE && column.count > 0.75 * self.rows;
            let offset = match centring {
                // Rounded, because rows of f32 are centred in f32.
                Centring::Running if is_full => f64::from(column.padded(self.rows).mean as f32),
                Centring::Fixed(offsets) => offsets[j],
                _ => 0.0,
            };
            match column.count > 0.0 {
                true => (offset, column.unit(offset, self.rows).recip()),
                false => (offset, 1.0),
            }
        };
        let (offset, gain) = self.columns.iter().enumerate().map(of_column).unzip();
        Scaling {
            offset,
            gain,
            bounds: Vec::new(),
        }
    }

    /// The columns that the `next` scaling shows to be much larger than they seemed. No step could
    /// undo the scores that their weights would now give (Ross et al. 2013).
    pub(super) fn outgrown(&self, centring: Centring, next: &Scaling) -> Vec<Outgrown> {
        // The weights of an earlier fit were not learnt from this stream's first few values.
        let least = if self.earlier_rows > 0.0 {
            FEW_VALUES
        } else {
            1.0
        };
        let before = self.input_scaling(centring);
        let of_column = |column: usize| Outgrown {
            column,
            share: 2.0 * next.gain[column] / before.gain[column],
            centre: before.offset[column],
        };
        let columns = self.columns.iter().enumerate();
        let known = columns.filter(|(_, moments)| moments.count >= least);
        known
            .map(|(j, _)| of_column(j))
            .filter(|grown| grown.share < 1.0)
            .collect()
    }

    /// Without an intercept nothing can make up for an offset, so it takes `centred` false.
    pub(super) fn target_scaling(&self, loss: Loss, centred: bool) -> TargetScaling {
        let identity = TargetScaling::identity(self.targets.len());
        let overall = |of: &dyn Fn(&Moments) -> f64| {
            let mean = self.targets.iter().map(of).sum::<f64>() / self.targets.len() as f64;
            Some(mean).filter(|&mean| mean > 1e-30)
        };
        let centre = |moments: &Moments| if centred { moments.mean } else { 0.0 };
        match loss {
            Loss::Squared => {
                let variance = overall(&|moments| moments.mean_square_from(centre(moments)))
                    .or(overall(&|moments| moments.mean_square_from(0.0)))
                    .unwrap_or(1.0);
                TargetScaling {
                    offset: self.targets.iter().map(centre).collect(),
                    stretch: variance.sqrt(),
                    loss_scale: variance,
                    ..identity
                }
            }
            Loss::Poisson if centred => {
                let mean = overall(&|moments| moments.mean).unwrap_or(1.0);
                TargetScaling {
                    offset: vec![mean.ln(); self.targets.len()],
                    loss_scale: mean,
                    ..identity
                }
            }
            _ => identity,
        }
    }
}
