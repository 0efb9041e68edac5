//! What the scores are made of, gathered a batch of predictions at a time.

use asvrg_io::{Target, Task};

use super::Measures;
use super::ranking::Ranking;
use crate::predictions::{Predictions, most_likely};

/// The targets of some rows, as [`asvrg_io::TargetValues`] holds them.
#[derive(Clone, Copy)]
pub(super) enum Truth<'a> {
    Classes(&'a [u32]),
    Numbers(&'a [f64]),
}

#[derive(Default)]
pub(super) struct Sums {
    /// Rows or, if each has several labels, labels.
    answers: usize,
    right: usize,
    /// `None` for a model without probabilities.
    surprise: Option<f64>,
    /// One for each class or label. Of two classes, either has the same curve as the other.
    rankings: Vec<Ranking>,
    /// One for each output of a regression.
    errors: Vec<Errors>,
}

#[derive(Clone, Default)]
struct Errors {
    rows: f64,
    squared: f64,
    /// Of the targets, by Welford's method, which leaves a constant one with no spread at all.
    mean: f64,
    spread: f64,
}

impl Sums {
    /// With a `budget` of scores to hold, the AUC of more rows than that is a close estimate.
    pub(super) fn new(target: &Target, budget: Option<usize>) -> Self {
        const LEAST_CAPACITY: usize = 256;
        let outputs = target.outputs();
        let capacity = budget.map_or(usize::MAX, |all| {
            2 * (all / outputs / 4).max(LEAST_CAPACITY)
        });
        match target.task {
            Task::Classification | Task::Multilabel => Self {
                rankings: (0..outputs).map(|_| Ranking::new(capacity)).collect(),
                ..Self::default()
            },
            Task::Regression | Task::Poisson => Self {
                errors: vec![Errors::default(); outputs],
                ..Self::default()
            },
        }
    }

    pub(super) fn add(&mut self, predictions: &Predictions, truth: Truth<'_>) {
        let rows = predictions.values.chunks(predictions.width);
        match truth {
            Truth::Classes(classes) => {
                let first = predictions.width - self.rankings.len();
                for (row, &class) in rows.zip(classes) {
                    let class = class as usize;
                    self.answer(predictions, most_likely(row) == class, row[class]);
                    for (column, ranking) in (first..).zip(&mut self.rankings) {
                        ranking.add(row[column], column == class);
                    }
                }
            }
            Truth::Numbers(targets) => {
                let cells = (0..predictions.width).cycle().zip(&predictions.values);
                for ((column, &value), &actual) in cells.zip(targets) {
                    if let Some(errors) = self.errors.get_mut(column) {
                        errors.add(value, actual);
                        continue;
                    }
                    let applies = actual == 1.0;
                    let chance = if applies { value } else { 1.0 - value };
                    self.answer(predictions, predictions.applies(value) == applies, chance);
                    self.rankings[column].add(value, applies);
                }
            }
        }
    }

    /// `chance` is that of the true answer.
    fn answer(&mut self, predictions: &Predictions, is_right: bool, chance: f64) {
        self.answers += 1;
        self.right += usize::from(is_right);
        if !predictions.are_scores {
            // Kept finite where a probability has been rounded to zero.
            *self.surprise.get_or_insert(0.0) -= chance.max(f64::EPSILON).ln();
        }
    }

    /// Rows of an `unseen` class count as wrong. They have no probability, so the rest omits them.
    pub(super) fn measures(self, unseen: usize) -> Measures {
        if self.errors.is_empty() {
            return Measures::Labels {
                accuracy: self.right as f64 / (self.answers + unseen) as f64,
                log_loss: self.surprise.map(|sum| sum / self.answers as f64),
                auc: mean(self.rankings.into_iter().filter_map(Ranking::auc)),
            };
        }
        // The RMSE is over all values; R² is the mean over the outputs that vary.
        let squared = mean(
            self.errors
                .iter()
                .map(|errors| errors.squared / errors.rows),
        );
        let varying = self.errors.iter().filter(|errors| errors.spread > 0.0);
        Measures::Values {
            rmse: squared.unwrap_or_default().sqrt(),
            r2: mean(varying.map(|errors| 1.0 - errors.squared / errors.spread)),
        }
    }
}

impl Errors {
    fn add(&mut self, predicted: f64, actual: f64) {
        self.rows += 1.0;
        self.squared += (actual - predicted).powi(2);
        let distance = actual - self.mean;
        self.mean += distance / self.rows;
        self.spread += distance * (actual - self.mean);
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn predictions(values: &[f64], width: usize, are_scores: bool) -> Predictions {
        Predictions {
            values: values.into(),
            width,
            are_scores,
        }
    }

    fn measure(task: Task, predictions: &Predictions, truth: Truth<'_>, unseen: usize) -> Measures {
        let names = |count| vec![String::new(); count];
        let (names, classes) = match task {
            Task::Classification => (names(1), names(predictions.width)),
            _ => (names(predictions.width), Vec::new()),
        };
        let mut sums = Sums::new(
            &Target {
                task,
                names,
                classes,
            },
            None,
        );
        sums.add(predictions, truth);
        sums.measures(unseen)
    }

    fn of_classes(predictions: &Predictions, classes: &[u32], unseen: usize) -> Measures {
        measure(
            Task::Classification,
            predictions,
            Truth::Classes(classes),
            unseen,
        )
    }

    fn of_labels(predictions: &Predictions, labels: &[f64]) -> Measures {
        measure(Task::Multilabel, predictions, Truth::Numbers(labels), 0)
    }

    fn of_values(predicted: &[f64], width: usize, actual: &[f64]) -> Measures {
        let predictions = &predictions(predicted, width, false);
        measure(Task::Regression, predictions, Truth::Numbers(actual), 0)
    }

    #[test]
    fn an_unseen_class_lowers_the_accuracy_but_not_the_log_loss() {
        let measures = of_classes(
            &predictions(&[0.5, 0.25, 0.25, 0.5, 0.25, 0.25], 3, false),
            &[0, 2],
            2,
        );
        let log_loss = Some(-(0.5_f64.ln() + 0.25_f64.ln()) / 2.0);
        assert_eq!(
            measures,
            Measures::Labels {
                accuracy: 0.25,
                log_loss,
                auc: Some(0.5)
            }
        );
    }

    #[test]
    fn labels_are_scored_one_by_one_and_a_sure_mistake_stays_finite() {
        let measures = of_labels(
            &predictions(&[1.0, 0.0, 1.0, 1.0], 2, false),
            &[1.0, 0.0, 1.0, 0.0],
        );
        let log_loss = Some(-f64::EPSILON.ln() / 4.0);
        assert_eq!(
            measures,
            Measures::Labels {
                accuracy: 0.75,
                log_loss,
                auc: None
            }
        );
    }

    #[test]
    fn scores_are_cut_at_zero_and_ties_count_half_in_the_auc() {
        let measures = of_labels(
            &predictions(&[0.2, 0.2, -1.0, 3.0], 1, true),
            &[1.0, 0.0, 0.0, 1.0],
        );
        assert_eq!(
            measures,
            Measures::Labels {
                accuracy: 0.75,
                log_loss: None,
                auc: Some(3.5 / 4.0)
            }
        );
    }

    #[test]
    fn r2_leaves_out_a_constant_output() {
        let measures = of_values(&[1.0, 8.0, 3.0, 6.0], 2, &[0.0, 7.0, 4.0, 7.0]);
        assert_eq!(
            measures,
            Measures::Values {
                rmse: 1.0,
                r2: Some(0.75)
            }
        );
        assert_eq!(
            of_values(&[3.0], 1, &[1.0]),
            Measures::Values {
                rmse: 2.0,
                r2: None
            }
        );
    }
}
