//! A linear model on a stream.

use super::problem::Problem;
use super::{Linear, LinearConfig};
use crate::error::require;
use crate::incremental::{Centring, History, Lesson, Pupil, Rates};
use crate::solver::sparse::Head;
use crate::{Dataset, Monitor, Options, Report, Result};

impl LinearConfig {
    /// Trains `start`, or a new model, for one pass over one `batch` of a stream, on one thread.
    /// The batch may be as little as one row. The solver must be `auto`, and a fixed step is a
    /// factor on its own steps. `history` changes only if the call succeeds.
    ///
    /// By default `l2` is 1 over the stream's weight so far. The Huber loss is refused.
    pub fn fit_batch(
        &self,
        start: Option<&Linear>,
        history: &mut History,
        batch: &Dataset,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Linear, Report)> {
        let loss = self.checked_loss(start, batch)?;
        require(!loss.has_width(), "loss", "another for a batch", loss)?;
        let is_free = self.intercept && self.penalised_intercept.is_none();
        let pupil = Pupil {
            groups: batch.rows.columns() + 1,
            intercept: is_free,
            is_new: start.is_none(),
            centring: if is_free {
                Centring::Running
            } else {
                Centring::None
            },
            bounds: &[],
        };
        let data = (batch, &self.class_weights);
        let (mut lesson, mut next) = Lesson::new(data, history, pupil, options, monitor)?;
        // A column that these rows lack keeps its weights.
        (lesson.survey.usage.iter_mut()).for_each(|usage| usage.count = usage.count.max(1));
        let mut start = start.cloned();
        if let Some(Linear(parts)) = &mut start {
            for grown in &lesson.outgrown {
                let weights = &mut parts.weights[grown.column * parts.outputs..];
                for (weight, bias) in weights.iter_mut().zip(&mut parts.bias) {
                    *bias += (1.0 - grown.share) * *weight * grown.centre;
                    *weight *= grown.share;
                }
            }
        }
        let usual_l2 = (self.l1 == 0.0).then(|| (next.earlier_rows + next.weight).recip());
        let problem = Problem {
            config: &Self {
                l2: self.l2.or(usual_l2),
                ..self.clone()
            },
            train: batch,
            loss,
            survey: &lesson.survey,
            scaling: lesson.targets.clone(),
            start: start.as_ref(),
        };
        let (model, report) = problem.with_sum(&lesson.terms, |sum| {
            let width = sum.head.width();
            let scores = vec![(
                0..batch.targets.outputs(),
                Rates::of_scores(loss, lesson.fan_in),
            )];
            let rates = Rates {
                columns: scores.clone(),
                tail: scores,
                rows: 1,
            };
            let mut x = problem.starting_weights(width);
            let report = lesson.teach((&sum, &rates), &mut x, &mut next, monitor);
            problem.model(&x, width).map(|model| (model, report))
        })?;
        *history = next;
        Ok((model, report))
    }
}
