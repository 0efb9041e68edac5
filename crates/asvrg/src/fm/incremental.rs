//! A factorization machine on a stream.

use super::trainer::Trainer;
use super::{Fm, FmConfig, FmParts};
use crate::incremental::{Centring, History, Lesson, Pupil, Rates};
use crate::random::Stream;
use crate::{Dataset, Monitor, Options, Report, Result, Rows};

/// The factors' first step over the weights'.
const FACTOR_RATE: f64 = 0.5;

impl FmConfig {
    /// As [`LinearConfig::fit_batch`](crate::LinearConfig::fit_batch). Nothing is held out, so by
    /// default the penalties are those that a search would begin with.
    pub fn fit_batch(
        &self,
        start: Option<&Fm>,
        history: &mut History,
        batch: &Dataset,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Fm, Report)> {
        let start = start.filter(|_| !history.is_premature());
        let start = self.checked_start(start, batch)?;
        let is_own = history.earlier_rows == 0.0 && matches!(batch.rows, Rows::Dense(_));
        let centring = match &start {
            Some(start) if !is_own => Centring::Fixed(&start.input_offset),
            _ => Centring::Running,
        };
        let pupil = Pupil {
            groups: 2 * batch.rows.columns() + 1,
            intercept: true,
            is_new: start.is_none(),
            centring,
            bounds: start.as_ref().map_or(&[], |start| &start.input_bounds),
        };
        let data = (batch, &self.class_weights);
        let (lesson, mut next) = Lesson::new(data, history, pupil, options, monitor)?;
        let offsets = lesson.survey.recoding.offsets(batch.rows.columns());
        let trainer = Trainer {
            config: self,
            train: batch,
            survey: &lesson.survey,
            scaling: &lesson.targets,
            team: &lesson.team,
            start: start.map(|mut start| {
                for grown in &lesson.outgrown {
                    grown.shrink(&mut start.weights, start.outputs);
                    grown.shrink(&mut start.factors, start.outputs * start.rank);
                }
                recentred(start, offsets)
            }),
        };
        let (rows, terms) = (next.rows_seen(), (&lesson.terms, &lesson.survey.usage[..]));
        let recipe = Trainer::usual_recipe(rows);
        let (outputs, rate) = (
            batch.targets.outputs(),
            Rates::of_scores(batch.targets.loss(), lesson.fan_in),
        );
        let weights = (outputs * self.rank..outputs * (self.rank + 1), rate);
        let rates = Rates {
            columns: vec![
                (0..outputs * self.rank, FACTOR_RATE * rate),
                weights.clone(),
            ],
            tail: vec![weights],
            rows: 1,
        };
        let (x, report) = trainer.with_sum(recipe, terms, rows, |sum| {
            let mut x =
                trainer.starting_point(recipe, &sum, lesson.key.stream(Stream::Initialisation));
            let report = lesson.teach((&sum, &rates), &mut x, &mut next, monitor);
            (x, report)
        });
        let model = trainer.model(recipe, &x)?;
        *history = next;
        Ok((model, report))
    }
}

/// The same function of a row, written for other offsets.
fn recentred(mut parts: FmParts, offsets: Vec<f64>) -> FmParts {
    let (outputs, rank) = (parts.outputs, parts.rank);
    let pairs = offsets.iter().zip(&parts.input_offset);
    let shifts: Vec<f64> = pairs.map(|(new, old)| new - old).collect();
    for k in (0..outputs).filter(|_| offsets != parts.input_offset) {
        let factors = |j: usize| {
            let own = &parts.factors[(j * outputs + k) * rank..][..rank];
            own.iter().map(|&v| f64::from(v))
        };
        // The bias gains the score of the shifts, and each weight its column's pairs with them.
        let mut pooled = vec![0.0; rank];
        for (j, shift) in shifts.iter().enumerate() {
            parts.bias[k] += shift * f64::from(parts.weights[j * outputs + k]);
            for (sum, v) in pooled.iter_mut().zip(factors(j)) {
                parts.bias[k] += shift * v * *sum;
                *sum += shift * v;
            }
        }
        for (j, shift) in shifts.iter().enumerate() {
            let pairs = factors(j)
                .zip(&pooled)
                .map(|(v, sum)| v * (sum - shift * v));
            parts.weights[j * outputs + k] += pairs.sum::<f64>() as f32;
        }
    }
    FmParts {
        input_offset: offsets,
        ..parts
    }
}
