//! Targets in the units that a fit works in.

use super::{Targets, Terms};
use crate::kernel::prefetch_at;
use crate::loss::{Prediction, Target};
use crate::real::Real;

/// The user's score is `offset + stretch·z` for an inner score z, and the user's loss is
/// `loss_scale` times the inner one.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct TargetScaling {
    pub offset: Vec<f64>,
    pub stretch: f64,
    pub loss_scale: f64,
    /// For each output, the inner score of the best constant model.
    pub baseline: Vec<f64>,
    /// For each output, how far its inner score will range, relative to the others.
    pub spread: Vec<f64>,
}

impl TargetScaling {
    pub fn identity(outputs: usize) -> Self {
        let (offset, baseline, spread) =
            (vec![0.0; outputs], vec![0.0; outputs], vec![1.0; outputs]);
        Self {
            offset,
            stretch: 1.0,
            loss_scale: 1.0,
            baseline,
            spread,
        }
    }

    /// Brings the targets to about unit size. All outputs share one scale, because separate ones
    /// would change their weights in the objective.
    pub fn estimate(targets: &Targets, terms: &Terms) -> Self {
        let outputs = targets.outputs();
        let n = terms.len() as f64;
        let means = means_of(targets, terms, |_, y| y);
        let overall = |values: &[f64]| {
            Some(values.iter().sum::<f64>() / outputs as f64)
                .filter(|mean| mean.is_normal())
                .unwrap_or(1.0)
        };
        // Half a row's worth, so that what never occurs still has a finite score.
        let log = |share: f64| share.max(0.5 / n).ln();
        let identity = Self::identity(outputs);
        match targets.loss().prediction() {
            Prediction::Probability | Prediction::Margin => Self {
                baseline: means.iter().map(|&p| log(p) - log(1.0 - p)).collect(),
                ..identity
            },
            Prediction::Distribution => {
                let baseline = means
                    .iter()
                    .map(|&p| log(p) + (outputs as f64).ln())
                    .collect();
                Self {
                    baseline,
                    ..identity
                }
            }
            Prediction::Value => {
                let variances = means_of(targets, terms, |k, y| (y - means[k]).powi(2));
                let variance = overall(&variances);
                let spread = variances.iter().map(|v| (v / variance).sqrt()).collect();
                Self {
                    offset: means,
                    stretch: variance.sqrt(),
                    loss_scale: variance,
                    spread,
                    ..identity
                }
            }
            Prediction::Rate => {
                let mean = overall(&means);
                let baseline = means.iter().map(|&m| log(m / mean)).collect();
                Self {
                    offset: vec![mean.ln(); outputs],
                    loss_scale: mean,
                    baseline,
                    ..identity
                }
            }
        }
    }
}

/// For each output k, the weighted mean of `f(k, target)`, or else the share of its class.
fn means_of(targets: &Targets, terms: &Terms, f: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    let (outputs, values) = (targets.outputs(), targets.values());
    let mut sums = vec![0.0; outputs];
    let weighted = terms.iter();
    match *targets {
        Targets::Classes { labels, .. } if outputs > 1 => {
            weighted.for_each(|(row, weight)| sums[labels[row] as usize] += weight);
        }
        Targets::Classes { labels, .. } => {
            sums[0] = weighted
                .map(|(row, weight)| weight * f64::from(labels[row]))
                .sum();
        }
        _ if outputs == 1 => {
            sums[0] = weighted
                .map(|(row, weight)| weight * f(0, values[row]))
                .sum()
        }
        _ => weighted.for_each(|(row, weight)| {
            let pairs = sums.iter_mut().zip(&values[row * outputs..]).enumerate();
            pairs.for_each(|(k, (sum, &y))| *sum += weight * f(k, y));
        }),
    }
    sums.iter().map(|sum| sum / terms.len() as f64).collect()
}

/// Each row's target, ready for the loss.
pub(crate) enum Responses<T> {
    Classes(Vec<u32>),
    Values { values: Vec<T>, outputs: usize },
}

impl<T: Real> Responses<T> {
    pub fn new(targets: &Targets, scaling: &TargetScaling) -> Self {
        let outputs = targets.outputs();
        let pairs = targets.values().iter().zip(scaling.offset.iter().cycle());
        let values = match *targets {
            Targets::Classes { labels, .. } if outputs > 1 => {
                return Self::Classes(labels.to_vec());
            }
            Targets::Classes { labels, .. } => labels.iter().map(|&y| T::of(y.into())).collect(),
            Targets::Counts { .. } => pairs.map(|(y, _)| T::of(y / scaling.loss_scale)).collect(),
            _ if outputs == 1 => {
                let scaled = |y: &f64| T::of((y - scaling.offset[0]) / scaling.stretch);
                targets.values().iter().map(scaled).collect()
            }
            _ => pairs
                .map(|(y, offset)| T::of((y - offset) / scaling.stretch))
                .collect(),
        };
        Self::Values { values, outputs }
    }

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        match self {
            Self::Classes(labels) => prefetch_at(labels, row),
            Self::Values { values, outputs } => prefetch_at(values, row * outputs),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Target<'_, T> {
        match self {
            Self::Classes(labels) => Target::Class(labels[row] as usize),
            Self::Values { values, outputs } => {
                Target::Values(&values[row * outputs..][..*outputs])
            }
        }
    }
}
