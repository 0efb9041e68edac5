//! How good predictions are. Every row counts the same, whatever its weight in training.

mod ranking;
mod sums;

use std::fmt;

use anyhow::Result;
use asvrg::HeldOut;
use asvrg_io::{Examples, ModelFile, TargetValues, counted};
use serde::{Deserialize, Serialize};

use crate::console::rounded;
use crate::predictions::Predictions;
use sums::{Sums, Truth};

/// The scores that are held for the AUC of rows which may not fit in memory.
const PAGED_SCORES: usize = 1 << 18;

#[derive(Debug, Serialize, Deserialize)]
pub struct Scores {
    rows: usize,
    #[serde(flatten)]
    measures: Measures,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Measures {
    Labels {
        accuracy: f64,
        /// Undefined for a model without probabilities.
        log_loss: Option<f64>,
        /// Undefined unless some class or label both occurs and is absent.
        auc: Option<f64>,
    },
    Values {
        rmse: f64,
        /// Undefined if no target varies.
        r2: Option<f64>,
    },
}

impl Scores {
    pub fn of(file: &ModelFile, examples: &Examples, threads: Option<usize>) -> Result<Self> {
        let (features, target) = (&examples.features, &file.schema.target);
        let mut sums = Sums::new(target, features.is_paged().then_some(PAGED_SCORES));
        let (width, mut top) = (target.names.len(), 0);
        for predictions in Predictions::in_batches(file, features, threads) {
            let predictions = predictions?;
            let truth = match &examples.targets {
                TargetValues::Classes(all) => Truth::Classes(&all[top..]),
                TargetValues::Numbers(all) => Truth::Numbers(&all[top * width..]),
            };
            sums.add(&predictions, truth);
            top += predictions.rows();
        }
        Ok(Self {
            rows: top + examples.unseen,
            measures: sums.measures(examples.unseen),
        })
    }

    /// For the rows of `train` that the fit held out.
    pub fn of_held_out(file: &ModelFile, train: &Examples, held: HeldOut) -> Self {
        let (rows, target) = (held.rows.iter(), &file.schema.target);
        let (predictions, width) = (
            Predictions::from_outputs(file, held.predictions),
            target.names.len(),
        );
        let mut sums = Sums::new(target, train.features.is_paged().then_some(PAGED_SCORES));
        match &train.targets {
            TargetValues::Classes(all) => {
                let classes: Vec<u32> = rows.map(|&row| all[row]).collect();
                sums.add(&predictions, Truth::Classes(&classes));
            }
            TargetValues::Numbers(all) => {
                let numbers = rows.flat_map(|row| &all[row * width..][..width]);
                sums.add(
                    &predictions,
                    Truth::Numbers(&Vec::from_iter(numbers.copied())),
                );
            }
        }
        Self {
            rows: predictions.rows(),
            measures: sums.measures(0),
        }
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.measures {
            Measures::Labels {
                accuracy,
                log_loss,
                auc,
            } => {
                write!(f, "accuracy {:.2}%", 100.0 * accuracy)?;
                log_loss.map_or(Ok(()), |loss| write!(f, ", log loss {}", rounded(loss)))?;
                auc.map_or(Ok(()), |auc| write!(f, ", AUC {auc:.4}"))?;
            }
            Measures::Values { rmse, r2 } => {
                write!(f, "RMSE {}", rounded(rmse))?;
                r2.map_or(Ok(()), |r2| write!(f, ", R² {r2:.4}"))?;
            }
        }
        write!(f, " on {}", counted(self.rows, "row"))
    }
}
