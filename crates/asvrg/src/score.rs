//! A model's accuracy or R² on validation rows.

use crate::data::Terms;
use crate::{Dataset, HeldOut, Result, Rows, Targets};

/// The weighted share of `terms` whose class, or whole set of labels, `predict` gets right. For
/// real targets, the mean over the outputs of R². `None` if some row cannot be predicted.
pub(crate) fn score(
    data: &Dataset,
    terms: &Terms,
    predict: impl Fn(Rows) -> Result<Vec<f64>>,
) -> Option<f64> {
    let HeldOut { rows, predictions } = HeldOut::predict(data.rows, terms, predict)?;
    let (outputs, values) = (data.targets.outputs(), data.targets.values());
    let mean = |of: &dyn Fn(usize, &[f64]) -> f64| {
        let weighted = terms.iter().map(|(row, weight)| {
            let position = rows.partition_point(|&earlier| earlier < row);
            weight * of(row, &predictions[position * outputs..][..outputs])
        });
        weighted.sum::<f64>() / terms.len() as f64
    };
    let r_squared = |k: usize| {
        let target = |row: usize| values[row * outputs + k];
        let centre = mean(&|row, _| target(row));
        let error = mean(&|row, predicted| (target(row) - predicted[k]).powi(2));
        match mean(&|row, _| (target(row) - centre).powi(2)) {
            0.0 => f64::from(error == 0.0),
            variance => 1.0 - error / variance,
        }
    };
    Some(match data.targets {
        Targets::Classes { labels, .. } => mean(&|row, predicted| {
            let label = labels[row] as usize;
            f64::from(match predicted {
                [second] => (*second > 0.5) == (label == 1),
                _ => predicted.iter().all(|&other| other <= predicted[label]),
            })
        }),
        Targets::Labels { .. } => mean(&|row, predicted| {
            let mut pairs = predicted.iter().zip(&values[row * outputs..]);
            f64::from(pairs.all(|(&chance, &label)| (chance > 0.5) == (label == 1.0)))
        }),
        Targets::Values { .. } | Targets::Counts { .. } => {
            (0..outputs).map(r_squared).sum::<f64>() / outputs as f64
        }
    })
}
