//! From settings and data to a factorization machine.

use super::plan::{Trial, choose, conclude, last_run};
use super::trainer::{Judge, Trainer};
use super::{Fm, FmParts};
use crate::data::{ClassWeights, Columns, Dataset, Design, Survey, TargetScaling, Terms, measure};
use crate::error::require;
use crate::kernel::record_width;
use crate::prepare::{Fit, holdout_share, require_penalty, require_share, require_size};
use crate::random::Stream;
use crate::solver::{Ledger, Setup, Workload};
use crate::{Error, HeldOut, Monitor, Options, Report, Result};

/// A factorization machine's shape and its objective: mean loss + `l2`·‖weights and factors‖²/2.
///
/// Such a model overfits within a few passes. So where `auto` has validation rows, given or held
/// out, it tries several penalties and lengths of training, and then trains on all rows with the
/// best.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct FmConfig {
    /// The factors of each column.
    pub rank: usize,
    /// By default the weights and the factors each get their own, in standardised units.
    pub l2: Option<f64>,
    /// How much each class counts.
    pub class_weights: ClassWeights,
    /// The share of rows to hold out, as for [`MlpConfig`](crate::MlpConfig::holdout).
    pub holdout: Option<f64>,
}

impl Default for FmConfig {
    fn default() -> Self {
        Self {
            rank: 16,
            l2: None,
            class_weights: ClassWeights::Equal,
            holdout: None,
        }
    }
}

impl FmConfig {
    /// Checks every setting. A fit does this too; call it to fail before reading any data.
    pub fn validate(&self) -> Result<()> {
        require(
            (1..=4096).contains(&self.rank),
            "rank",
            "from 1 to 4096",
            self.rank,
        )?;
        require_penalty("l2", self.l2)?;
        require_share("holdout", self.holdout)
    }

    /// Trains a factorization machine.
    pub fn fit(
        &self,
        train: &Dataset,
        validation: Option<&Dataset>,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Fm, Report)> {
        self.fit_from(None, train, validation, options, monitor)
    }

    /// As [`fit`](Self::fit), but if there is a `start`, trains that further and tries nothing else.
    pub fn fit_from(
        &self,
        start: Option<&Fm>,
        train: &Dataset,
        validation: Option<&Dataset>,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Fm, Report)> {
        let (start, outputs) = (self.checked_start(start, train)?, train.targets.outputs());
        let workload = Workload::of_rows(
            &train.rows,
            record_width(outputs * (self.rank + 1)),
            options,
            8,
            false,
        );
        let Fit {
            mut terms,
            validation,
            setup,
            team,
            mut ledger,
            ..
        } = Fit::new(
            train,
            validation,
            (&self.class_weights, 0.0),
            workload,
            options,
            monitor,
        )?;
        let auto = setup.is_auto();
        let columns = match &start {
            Some(start) => Columns::Centre(&start.input_offset, &start.input_bounds),
            None => terms
                .require_two_classes(train)
                .map(|()| Columns::Robust(None).when(auto))?,
        };
        let key = ledger.key.stream(Stream::Statistics);
        let mut survey = Survey::new(train, &terms, columns, key, &team)?;
        if auto {
            survey.even_out(train, &mut terms, key, &team)?;
        }
        let scaling = if auto {
            TargetScaling::estimate(&train.targets, &terms)
        } else {
            TargetScaling::identity(outputs)
        };
        let searches = auto && start.is_none();
        let trainer = Trainer {
            config: self,
            train,
            survey: &survey,
            scaling: &scaling,
            team: &team,
            start,
        };

        let given = validation.as_ref().map(|(data, terms)| {
            let design = Design::new(data.rows, &survey.recoding);
            (data, survey.evened(&design, terms), design)
        });
        let given = given.as_ref().map(|(data, terms, design)| Judge {
            data,
            design,
            terms,
        });
        let holdout = holdout_share(self.holdout, train, options);
        let (mut best, mut held_terms) = (None, None);
        if let Some(judge) = given.filter(|_| searches) {
            best = trainer.choose(&terms, judge, &setup, monitor, &mut ledger)?;
        } else if searches && holdout > 0.0 {
            let class_weights = self.class_weights.resolve(train)?;
            if let (kept, Some(held)) = Terms::split(
                train,
                class_weights.as_deref(),
                holdout,
                ledger.key.stream(Stream::Holdout),
            )? {
                let kept = survey.evened(&survey.design, &{ kept });
                let judge = Judge {
                    data: train,
                    design: &survey.design,
                    terms: &survey.evened(&survey.design, &held),
                };
                best = trainer.choose(&kept, judge, &setup, monitor, &mut ledger)?;
                held_terms = Some(held);
            }
        }

        let (recipe, last) = last_run(best.as_ref(), &setup, &ledger);
        let (mut x, mut report) = trainer.train(
            recipe,
            (&terms, &survey.usage),
            given.filter(|_| best.is_none()),
            &last,
            monitor,
            &mut ledger,
        )?;
        // Asked first, since the deadline may pass during the predictions.
        let cut_short = monitor.cancel.is_set();
        // The final run has trained on the held-out rows, so only the trial can be scored.
        if let Some((trial, held)) = best.as_ref().zip(held_terms)
            && HeldOut::is_wanted(options, monitor)
        {
            report.held_out = trainer.model(recipe, &trial.x).ok().and_then(|model| {
                HeldOut::predict(train.rows, &held, |rows| {
                    model.predict(rows, Some(setup.threads))
                })
            });
        }
        conclude((&mut x, &mut report), best, &last, &scaling, cut_short);
        Ok((trainer.model(recipe, &x)?, report))
    }
    /// The start, if that, the settings and the data suit each other.
    pub(super) fn checked_start(
        &self,
        start: Option<&Fm>,
        train: &Dataset,
    ) -> Result<Option<FmParts>> {
        self.validate()?;
        let (inputs, outputs, start) = (
            train.rows.columns(),
            train.targets.outputs(),
            start.map(Fm::to_parts),
        );
        require_size(inputs as f64 * outputs as f64 * (self.rank + 1) as f64)?;
        if start.as_ref().is_some_and(|start| {
            [start.inputs, start.outputs, start.rank] != [inputs, outputs, self.rank]
        }) {
            return Err(Error::Model(format!(
                "a warm start needs {inputs} inputs, {outputs} outputs and rank {}",
                self.rank
            )));
        }
        Ok(start)
    }
}

impl Trainer<'_> {
    /// The best of several trials on `terms`, if the budget allows any.
    fn choose(
        &self,
        terms: &Terms,
        judge: Judge,
        setup: &Setup,
        monitor: &mut Monitor,
        ledger: &mut Ledger,
    ) -> Result<Option<Trial>> {
        let usage = measure(&self.survey.design, terms, self.team)?;
        let free_priors = self.config.l2.is_none();
        choose(
            terms.len(),
            free_priors,
            setup,
            monitor,
            ledger,
            |recipe, stage, monitor, ledger| {
                let (x, report) =
                    self.train(recipe, (terms, &usage), None, stage, monitor, ledger)?;
                let loss = self.validation_loss(recipe, &x, judge, monitor)?;
                Ok(Trial {
                    recipe,
                    x,
                    loss,
                    report,
                })
            },
        )
    }
}
