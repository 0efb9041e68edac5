//! Rows with their targets and weights, checked against each other.

use super::Rows;
use crate::loss::Loss;
use crate::{Error, Result};

/// Weights can double the terms, which are counted in 32 bits.
const MAX_ROWS: usize = i32::MAX as usize;

/// What to predict, which also settles the loss. `values` holds `outputs` numbers for each row.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Targets<'a> {
    /// One class below `classes` for each row: the logistic loss for two, softmax for more.
    Classes { labels: &'a [u32], classes: usize },
    /// Any number of labels for each row, each 0 or 1: a logistic loss for each.
    Labels { values: &'a [f64], outputs: usize },
    /// Real numbers: the squared loss.
    Values { values: &'a [f64], outputs: usize },
    /// Counts or rates, none negative: the Poisson loss.
    Counts { values: &'a [f64], outputs: usize },
}

impl<'a> Targets<'a> {
    /// The loss that goes with these targets.
    pub fn loss(&self) -> Loss {
        match self {
            Self::Classes { classes: ..=2, .. } | Self::Labels { .. } => Loss::Logistic,
            Self::Classes { .. } => Loss::Softmax,
            Self::Values { .. } => Loss::Squared,
            Self::Counts { .. } => Loss::Poisson,
        }
    }

    /// The scores that a model gives each row. Two classes need only one.
    pub fn outputs(&self) -> usize {
        match *self {
            Self::Classes { classes: ..=2, .. } => 1,
            Self::Classes {
                classes: outputs, ..
            }
            | Self::Labels { outputs, .. }
            | Self::Values { outputs, .. }
            | Self::Counts { outputs, .. } => outputs,
        }
    }

    pub(crate) fn values(&self) -> &'a [f64] {
        match *self {
            Self::Classes { .. } => &[],
            Self::Labels { values, .. }
            | Self::Values { values, .. }
            | Self::Counts { values, .. } => values,
        }
    }

    fn check(&self, rows: usize) -> Result<()> {
        let (found, per_row) = match self {
            Self::Classes { labels, .. } => (labels.len(), 1),
            _ => (self.values().len(), self.outputs()),
        };
        if per_row == 0 || Some(found) != rows.checked_mul(per_row) {
            let each = if per_row == 1 {
                String::new()
            } else {
                format!(" of {per_row} outputs")
            };
            return Err(Error::Data(format!(
                "there are {found} targets for {rows} rows{each}"
            )));
        }
        let values = self.values().iter().copied();
        let largest = f64::from(f32::MAX);
        match *self {
            Self::Classes { labels, classes } => {
                let labels = labels.iter().map(|&label| f64::from(label));
                check_each("label", labels, 1, &format!("below {classes}"), |y| {
                    y < classes as f64
                })
            }
            Self::Labels { .. } => {
                check_each("label", values, per_row, "0 or 1", |y| y == 0.0 || y == 1.0)
            }
            Self::Values { .. } => check_each(
                "target",
                values,
                per_row,
                "finite and within float32",
                |y| y.abs() <= largest,
            ),
            Self::Counts { .. } => {
                let rule = "0 or more, and within float32, for the Poisson loss";
                check_each("target", values, per_row, rule, |y| {
                    (0.0..=largest).contains(&y)
                })
            }
        }
    }
}

fn check_each(
    what: &str,
    values: impl Iterator<Item = f64>,
    per_row: usize,
    rule: &str,
    obeys: impl Fn(f64) -> bool,
) -> Result<()> {
    match values.enumerate().find(|&(_, value)| !obeys(value)) {
        None => Ok(()),
        Some((index, value)) => {
            let row = index / per_row + 1;
            Err(Error::Data(format!(
                "the {what} of row {row} is {value:?}; it must be {rule}"
            )))
        }
    }
}

/// Rows, their targets and, if they differ, their weights.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a> {
    pub(crate) rows: Rows<'a>,
    pub(crate) targets: Targets<'a>,
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) in_blocks: bool,
}

impl<'a> Dataset<'a> {
    /// Pairs at least one row with valid targets. The rows' own values are checked by the fit.
    pub fn new(rows: impl Into<Rows<'a>>, targets: Targets<'a>) -> Result<Self> {
        let rows = rows.into();
        if rows.rows() == 0 {
            return Err(Error::Data("there are no rows".into()));
        }
        if rows.rows() > MAX_ROWS {
            return Err(Error::Data(format!("there are over {MAX_ROWS} rows")));
        }
        targets.check(rows.rows())?;
        Ok(Self {
            rows,
            targets,
            weights: None,
            in_blocks: false,
        })
    }

    /// For rows that are mapped from a file and may not fit in memory. A fit then never copies
    /// them or caches their activations, and `auto` reads them in long shuffled blocks.
    #[must_use]
    pub fn in_blocks(self) -> Self {
        Self {
            in_blocks: true,
            ..self
        }
    }

    /// Weights the rows: a weight of 3 counts like three copies, and 0 like none.
    pub fn with_weights(self, weights: &'a [f64]) -> Result<Self> {
        let (found, rows) = (weights.len(), self.rows.rows());
        if found != rows {
            return Err(Error::Data(format!(
                "there are {found} weights for {rows} rows"
            )));
        }
        let largest = f64::from(f32::MAX);
        let rule = "0 or more, and within float32";
        check_each("weight", weights.iter().copied(), 1, rule, |w| {
            (0.0..=largest).contains(&w)
        })?;
        Ok(Self {
            weights: Some(weights),
            ..self
        })
    }
}
