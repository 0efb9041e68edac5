//! From settings and data to a linear model.

use super::{Linear, LinearParts};
use crate::data::{
    ClassWeights, Columns, Dataset, Design, Responses, Survey, TargetScaling, Targets, Terms,
};
use crate::error::require;
use crate::fm::FactorHead;
use crate::kernel::record_width;
use crate::prepare::{Fit, require_penalty, require_size};
use crate::random::Stream;
use crate::real::{Aligned, Real, zeros};
use crate::solver::sparse::{DualEngine, Head, MOST_WEIGHTS, Penalty, PrimalEngine, SparseSum};
use crate::solver::{Workload, run};
use crate::{Error, Loss, Monitor, Options, Prediction, Report, Result, Rows};

/// Entries times outputs up to which a fit is too short to gain from single precision.
const FEW_ENTRIES: usize = 1_000_000;

/// A linear model's objective: mean loss + `l1`·‖weights‖₁ + `l2`·‖weights‖²/2. The intercept is
/// free.
///
/// `auto` stops when the least subgradient, with each entry in units of its column's curvature, is
/// below `tol`·√objective and the objective has stopped moving.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct LinearConfig {
    /// By default the one that goes with the [`Targets`]. Classes may take the squared hinge, and
    /// values the Huber loss.
    pub loss: Option<Loss>,
    /// By default 1/n, as with C = 1 elsewhere, or 0 if there is an `l1`.
    pub l2: Option<f64>,
    /// Sets some weights to exactly zero.
    pub l1: f64,
    /// Keeps every weight at 0 or above.
    pub non_negative: bool,
    /// Whether to fit an intercept.
    pub intercept: bool,
    /// Treats the intercept as the weight of a column that holds this constant, and so penalises
    /// it, as LIBLINEAR does.
    pub penalised_intercept: Option<f64>,
    /// Where the Huber loss turns linear. By default 1.345 robust standard deviations of the target.
    pub huber_delta: Option<f64>,
    /// How much each class counts.
    pub class_weights: ClassWeights,
}

impl Default for LinearConfig {
    fn default() -> Self {
        Self {
            loss: None,
            l2: None,
            l1: 0.0,
            non_negative: false,
            intercept: true,
            penalised_intercept: None,
            huber_delta: None,
            class_weights: ClassWeights::Equal,
        }
    }
}

impl LinearConfig {
    /// Checks every setting. A fit does this too; call it to fail before reading any data.
    pub fn validate(&self) -> Result<()> {
        require_penalty("l2", self.l2)?;
        require_penalty("l1", Some(self.l1))?;
        if let Some(constant) = self.penalised_intercept {
            let holds = constant.is_normal() && constant > 0.0 && !self.non_negative;
            require(
                holds,
                "intercept's constant",
                "positive, with weights of either sign",
                constant,
            )?;
        }
        let delta = self.huber_delta.unwrap_or(1.0);
        require(
            delta.is_normal() && delta > 0.0,
            "Huber δ",
            "a positive number",
            delta,
        )
    }

    /// Trains a model. Validation rows are only traced: a convex fit has one answer.
    pub fn fit(
        &self,
        train: &Dataset,
        validation: Option<&Dataset>,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Linear, Report)> {
        self.fit_from(None, train, validation, options, monitor)
    }

    /// As [`fit`](Self::fit), beginning at the weights of `start`, if given. The rows may then be
    /// of one class.
    pub fn fit_from(
        &self,
        start: Option<&Linear>,
        train: &Dataset,
        validation: Option<&Dataset>,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Linear, Report)> {
        let (loss, outputs) = (self.checked_loss(start, train)?, train.targets.outputs());
        let workload = Workload::of_rows(&train.rows, record_width(outputs), options, 1, true);
        let mut fit = Fit::new(
            train,
            validation,
            (&self.class_weights, 0.0),
            workload,
            options,
            monitor,
        )?;
        if start.is_none() {
            fit.terms.require_two_classes(train)?;
        }
        let auto = fit.setup.is_auto();
        // Centring moves the optimum unless an intercept makes up for it.
        let standardise = auto && self.intercept && self.penalised_intercept.is_none();
        // An outlier that is classified rightly stops bending the loss. In units that it had set,
        // its column would then look settled long before it is.
        let saturates = !matches!(loss.prediction(), Prediction::Value | Prediction::Rate);
        let columns = match (standardise, saturates) {
            (true, true) => Columns::Robust(None),
            (true, false) => Columns::Standardise,
            (false, _) => Columns::Clamp.when(auto && saturates),
        };
        let key = fit.ledger.key.stream(Stream::Statistics);
        let mut survey = Survey::new(train, &fit.terms, columns, key, &fit.team)?.unclamped(train);
        if auto {
            let full = wants_zeros(survey.density(&fit.terms), outputs);
            survey.design = survey.design.with_zeros(full);
        }
        let scaling = self.target_scaling(
            loss,
            &train.targets,
            &fit.terms,
            auto && self.penalised_intercept.is_none(),
        );
        let problem = Problem {
            config: self,
            train,
            loss,
            survey: &survey,
            scaling,
            start,
        };

        let (setup, team, cancel) = (&fit.setup, &fit.team, monitor.cancel);
        macro_rules! solve {
            ($real:ty, |$sum:ident, $validation:ident, $x:ident| $body:expr) => {
                problem.solve::<$real>(
                    &fit.terms,
                    fit.validation.as_ref(),
                    |$sum, $validation, mut $x| Ok(($body, $x)),
                )
            };
        }
        macro_rules! solve_dual {
            ($real:ty) => {
                solve!($real, |sum, validation, x| {
                    let mut engine = DualEngine::new(sum, validation, setup, team, cancel);
                    x = engine.state(&x, start.is_some())?;
                    run(&mut engine, &mut x, setup, monitor, &mut fit.ledger)?
                })
            };
        }
        // Dense columns can be nearly collinear, and with one output they cost the same in f64.
        let precise = options.tol.is_some_and(|tol| tol > 0.0 && tol < 1e-5)
            || (problem.survey.design.columns + 1) * outputs <= MOST_WEIGHTS
            || train.rows.entries() * outputs <= FEW_ENTRIES
            || (outputs == 1 && matches!(train.rows, Rows::Dense(_)));
        if !auto {
            solve!(f32, |sum, validation, x| {
                let mut engine = PrimalEngine::new(sum, validation, None, setup, team, cancel);
                let report = run(&mut engine, &mut x, setup, monitor, &mut fit.ledger)?;
                if sum.penalty.is_sharp()
                    && setup.options.solver.is_variance_reduced()
                    && !cancel.is_set()
                {
                    engine.polish(&mut x, report.step as f32);
                }
                report
            })
        } else if precise {
            solve_dual!(f64)
        } else {
            solve_dual!(f32)
        }
    }

    /// The loss, if the settings, the start and the data suit each other.
    pub(super) fn checked_loss(&self, start: Option<&Linear>, train: &Dataset) -> Result<Loss> {
        self.validate()?;
        let (loss, inputs, outputs) = (
            self.loss_for(&train.targets)?,
            train.rows.columns(),
            train.targets.outputs(),
        );
        require_size(inputs as f64 * outputs as f64)?;
        if start.is_some_and(|start| (start.inputs(), start.outputs()) != (inputs, outputs)) {
            return Err(Error::Model(format!(
                "a warm start needs {inputs} inputs and {outputs} outputs"
            )));
        }
        Ok(loss)
    }

    pub(super) fn l2_for(&self, total_weight: f64) -> f64 {
        let default = if self.l1 > 0.0 {
            0.0
        } else {
            1.0 / total_weight
        };
        self.l2.unwrap_or(default)
    }

    pub(super) fn loss_for(&self, targets: &Targets) -> Result<Loss> {
        use Prediction::{Distribution, Margin, Probability};
        let (natural, loss) = (targets.loss(), self.loss.unwrap_or(targets.loss()));
        let suits = match (natural.prediction(), loss.prediction()) {
            // Each is the other's name for another number of classes.
            (Probability, Distribution) | (Distribution, Probability) => return Ok(natural),
            (Probability | Distribution, Margin) => true,
            (wanted, given) => wanted == given,
        };
        let expected = format!("one that suits the target, such as {natural}");
        require(suits, "loss", &expected, loss).map(|()| loss)
    }

    pub(super) fn target_scaling(
        &self,
        loss: Loss,
        targets: &Targets,
        terms: &Terms,
        standardise: bool,
    ) -> TargetScaling {
        let scaling = match standardise && loss.prediction() != Prediction::Margin {
            true => TargetScaling::estimate(targets, terms),
            false => TargetScaling::identity(targets.outputs()),
        };
        if !loss.has_width() {
            return scaling;
        }
        let delta = self
            .huber_delta
            .unwrap_or_else(|| 1.345 * robust_deviation(targets, terms));
        TargetScaling {
            stretch: delta,
            loss_scale: delta * delta,
            ..scaling
        }
    }
}

/// Whether dense rows of this `density` are best read with their zeros. With one output, SIMD runs
/// along the row, and so outweighs many skipped zeros.
pub(super) fn wants_zeros(density: f64, outputs: usize) -> bool {
    density >= if outputs == 1 { 0.25 } else { 0.8 }
}

/// The median absolute deviation, scaled to match a normal standard deviation, or failing that the
/// mean one.
fn robust_deviation(targets: &Targets, terms: &Terms) -> f64 {
    let rows = terms.iter().map(|(row, weight)| {
        (
            &targets.values()[row * targets.outputs()..][..targets.outputs()],
            weight,
        )
    });
    let mut values: Vec<(f64, f64)> = rows
        .flat_map(|(values, weight)| values.iter().map(move |&y| (y, weight)))
        .collect();
    let total: f64 = values.iter().map(|value| value.1).sum();
    let median = |values: &mut [(f64, f64)]| {
        values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut below = 0.0;
        let mut upper_half = values.iter().skip_while(|value| {
            below += value.1;
            // The margin settles an exact tie the same way for weights as for repeated rows.
            below <= total / 2.0 * (1.0 + 1e-9)
        });
        upper_half.next().map_or(0.0, |value| value.0)
    };
    let centre = median(&mut values);
    values
        .iter_mut()
        .for_each(|value| value.0 = (value.0 - centre).abs());
    let mean = values
        .iter()
        .map(|(deviation, weight)| deviation * weight)
        .sum::<f64>()
        / total;
    [1.4826 * median(&mut values), mean]
        .into_iter()
        .find(|spread| spread.is_normal())
        .unwrap_or(1.0)
}

/// The user's problem in the fit's units.
pub(super) struct Problem<'a> {
    pub config: &'a LinearConfig,
    pub train: &'a Dataset<'a>,
    pub loss: Loss,
    pub survey: &'a Survey<'a>,
    pub scaling: TargetScaling,
    pub start: Option<&'a Linear>,
}

type Validation<'a, T> = Option<(&'a Design<'a>, &'a Terms, &'a FactorHead<T>)>;

impl Problem<'_> {
    /// Calls `minimise` on the sum, the validation rows and the starting weights.
    fn solve<T: Real>(
        &self,
        terms: &Terms,
        validation: Option<&(Dataset, Terms)>,
        minimise: impl FnOnce(
            &SparseSum<T, FactorHead<T>>,
            Validation<T>,
            Aligned<T>,
        ) -> Result<(Report, Aligned<T>)>,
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
            let (report, x) = minimise(&sum, validation, self.starting_weights(width))?;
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
