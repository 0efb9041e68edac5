//! A linear model's objective in the units of its fit, and the way back to the user's.

use super::{Linear, LinearConfig, LinearParts, path};
use crate::data::{Dataset, Design, Responses, Survey, TargetScaling, Terms};
use crate::fm::FactorHead;
use crate::prepare::Fit;
use crate::real::{Aligned, Real, zeros};
use crate::solver::sparse::{DualEngine, Head, Penalty, PrimalEngine, SparseSum};
use crate::solver::{Ledger, run};
use crate::{Loss, Monitor, Report, Result};

type Validation<'a, T> = Option<(&'a Design<'a>, &'a Terms, &'a FactorHead<T>)>;

/// The user's problem in the fit's units.
pub(super) struct Problem<'a> {
    pub config: &'a LinearConfig,
    pub train: &'a Dataset<'a>,
    pub loss: Loss,
    pub survey: &'a Survey<'a>,
    pub scaling: TargetScaling,
    pub start: Option<&'a Linear>,
}

impl Problem<'_> {
    /// By dual steps and Newton's method, as `auto` does.
    pub fn solve_dual<T: Real>(
        &self,
        fit: &mut Fit,
        monitor: &mut Monitor,
    ) -> Result<(Linear, Report)> {
        let (setup, team, ledger) = (&fit.setup, &fit.team, &mut fit.ledger);
        self.solve::<T>(&fit.terms, fit.validation.as_ref(), |sum, validation, x| {
            let (len, mut warm) = (x.len(), self.start.is_some());
            let factors = if warm {
                Vec::new()
            } else {
                path::factors(sum, x, setup, team)?
            };
            let cancel = monitor.cancel;
            let mut descend = |sum: &SparseSum<T, _>, setup: &_, ledger: &mut Ledger| {
                let mut engine = DualEngine::new(sum, validation, setup, team, cancel);
                *x = engine.state(&x[..len], std::mem::replace(&mut warm, true))?;
                ledger.start_over();
                run(&mut engine, x, setup, monitor, ledger)
            };
            for factor in factors {
                let (sum, stage) = path::stage(sum, factor, setup, ledger.passes);
                if stage.stage_limit >= ledger.passes + 3.0 && !cancel.is_set() {
                    descend(&sum, &stage, ledger)?;
                }
            }
            descend(sum, setup, ledger)
        })
    }

    /// By a named solver's gradient steps.
    pub fn solve_primal(&self, fit: &mut Fit, monitor: &mut Monitor) -> Result<(Linear, Report)> {
        let (setup, team, ledger) = (&fit.setup, &fit.team, &mut fit.ledger);
        self.solve(&fit.terms, fit.validation.as_ref(), |sum, validation, x| {
            let mut engine = PrimalEngine::new(sum, validation, None, setup, team, monitor.cancel);
            let report = run(&mut engine, x, setup, monitor, ledger)?;
            let has_gradient =
                setup.options.solver.is_variance_reduced() && !monitor.cancel.is_set();
            if has_gradient && sum.penalty.is_sharp() {
                engine.polish(x, report.step as f32);
            }
            Ok(report)
        })
    }

    /// Calls `minimise` on the sum, the validation rows and the starting weights.
    fn solve<T: Real>(
        &self,
        terms: &Terms,
        validation: Option<&(Dataset, Terms)>,
        minimise: impl FnOnce(
            &SparseSum<T, FactorHead<T>>,
            Validation<T>,
            &mut Aligned<T>,
        ) -> Result<Report>,
    ) -> Result<(Linear, Report)> {
        let validation = validation.map(|(data, terms)| {
            let design = Design::new(data.rows, &self.survey.recoding);
            (design, terms, self.head(data))
        });
        let validation = validation
            .as_ref()
            .map(|(design, terms, head)| (design, *terms, head));
        self.with_sum(terms, |sum| {
            let width = sum.head.width();
            let mut x = self.starting_weights(width);
            let report = minimise(&sum, validation, &mut x)?;
            Ok((self.model(&x, width)?, report))
        })
    }

    fn head<T: Real>(&self, data: &Dataset) -> FactorHead<T> {
        FactorHead::new(
            Responses::new(&data.targets, &self.scaling),
            self.loss,
            data.targets.outputs(),
            0,
            self.config.intercept,
        )
    }

    /// Calls `body` on the objective over `terms`.
    pub fn with_sum<T: Real, R>(
        &self,
        terms: &Terms,
        body: impl FnOnce(SparseSum<T, FactorHead<T>>) -> R,
    ) -> R {
        let Self {
            config,
            train,
            survey:
                Survey {
                    design,
                    recoding,
                    usage,
                    ..
                },
            scaling,
            ..
        } = self;
        let head = self.head(train);
        let total_weight = train
            .weights
            .map_or(train.rows.rows() as f64, |weights| weights.iter().sum());
        let l2 = config.l2_for(total_weight);
        let TargetScaling {
            stretch,
            loss_scale,
            ..
        } = *scaling;
        let tail_unit = config.penalised_intercept.map_or(0.0, f64::recip);
        let l2 = l2 * stretch * stretch / loss_scale;
        let penalty = Penalty {
            l1: T::of(config.l1 * stretch / loss_scale),
            l2: vec![T::of(l2); head.width()],
            units: (0..design.columns)
                .map(|j| T::of(recoding.gain(j)))
                .collect(),
            tail: vec![T::of(l2 * tail_unit * tail_unit); head.width()],
            tail_l1: T::of(config.l1 * tail_unit * stretch / loss_scale),
            non_negative: config.non_negative,
        };
        let reported_slope = |j, _| recoding.slope_factors(j, design.columns, stretch);
        body(SparseSum {
            design,
            terms,
            head: &head,
            usage,
            penalty,
            reported_scale: loss_scale,
            reported_slope: &reported_slope,
        })
    }

    pub fn starting_weights<T: Real>(&self, width: usize) -> Aligned<T> {
        let (columns, recoding, scaling) = (
            self.survey.design.columns,
            &self.survey.recoding,
            &self.scaling,
        );
        let (mut x, outputs) = (zeros((columns + 1) * width), scaling.offset.len());
        for k in 0..outputs {
            let mut bias = scaling.baseline[k];
            if let Some(Linear(start)) = self.start {
                bias = start.bias[k] - scaling.offset[k];
                for j in 0..columns {
                    let weight = start.weights[recoding.source(j) * outputs + k];
                    let weight = if self.config.non_negative {
                        weight.max(0.0)
                    } else {
                        weight
                    };
                    bias += weight * recoding.offset(j);
                    if self.survey.usage[j].count > 0 {
                        x[j * width + k] = T::of(weight / recoding.gain(j) / scaling.stretch);
                    }
                }
                bias /= scaling.stretch;
            }
            // Without an intercept, this one stays where it cancels the targets' offset.
            x[columns * width + k] = T::of(if self.config.intercept {
                bias
            } else {
                -scaling.offset[k] / scaling.stretch
            });
        }
        x
    }

    pub fn model<T: Real>(&self, x: &[T], width: usize) -> Result<Linear> {
        let (columns, recoding, scaling) = (
            self.survey.design.columns,
            &self.survey.recoding,
            &self.scaling,
        );
        let (inputs, outputs) = (self.train.rows.columns(), scaling.offset.len());
        let intercepts = x[columns * width..].iter().zip(&scaling.offset);
        let mut bias: Vec<f64> = intercepts
            .map(|(b, offset)| offset + scaling.stretch * b.wide())
            .collect();
        if !self.config.intercept {
            bias.fill(0.0);
        }
        let mut weights = vec![0.0; inputs * outputs];
        for (j, lanes) in x.chunks_exact(width).take(columns).enumerate() {
            for ((weight, bias), lane) in weights[recoding.source(j) * outputs..]
                .iter_mut()
                .zip(&mut bias)
                .zip(lanes)
            {
                *weight = scaling.stretch * recoding.gain(j) * lane.wide();
                *bias -= *weight * recoding.offset(j);
            }
        }
        Linear::from_parts(LinearParts {
            inputs,
            outputs,
            weights,
            bias,
            loss: self.loss,
        })
    }
}
