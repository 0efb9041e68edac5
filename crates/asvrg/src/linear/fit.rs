//! From settings and data to a linear model.

use super::Linear;
use super::problem::Problem;
use crate::data::{ClassWeights, Columns, Dataset, Survey, TargetScaling, Targets, Terms};
use crate::error::require;
use crate::kernel::record_width;
use crate::prepare::{Fit, require_penalty, require_size};
use crate::random::Stream;
use crate::solver::Workload;
use crate::solver::sparse::MOST_WEIGHTS;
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
        let saturates = loss.saturates();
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

        // Dense columns can be nearly collinear, and with one output they cost the same in f64.
        let precise = options.tol.is_some_and(|tol| tol > 0.0 && tol < 1e-5)
            || (problem.survey.design.columns + 1) * outputs <= MOST_WEIGHTS
            || train.rows.entries() * outputs <= FEW_ENTRIES
            || (outputs == 1 && matches!(train.rows, Rows::Dense(_)));
        match (auto, precise) {
            (false, _) => problem.solve_primal(&mut fit, monitor),
            (true, true) => problem.solve_dual::<f64>(&mut fit, monitor),
            (true, false) => problem.solve_dual::<f32>(&mut fit, monitor),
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
