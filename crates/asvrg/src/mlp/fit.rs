//! From settings and data to a trained network.

use super::network::Network;
use super::objective::MlpObjective;
use super::start::starting_point;
use super::units::Units;
use super::{Activation, Mlp, MlpParts};
use crate::data::{ClassWeights, Dataset, Matrix, Rows, Scaling, TargetScaling, Targets, Terms};
use crate::error::require;
use crate::parallel::Team;
use crate::prepare::{Fit, holdout_share, require_penalty, require_share, require_size};
use crate::random::Stream;
use crate::real::Real;
use crate::score::score;
use crate::solver::{DenseEngine, Setup, Workload, run_scored};
use crate::{Error, HeldOut, Monitor, Options, Report, Result};

/// `auto`'s penalty on the standardised problem's weights.
pub(super) const DEFAULT_L2: f64 = 5e-5;

/// The shape of a multilayer perceptron and its objective: mean loss + `l2`·‖weights‖²/2.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct MlpConfig {
    /// The width of each hidden layer.
    pub hidden: Vec<usize>,
    /// The hidden units' function.
    pub activation: Activation,
    /// The penalty on the weights; biases are free. By default `auto` puts a light one on the
    /// weights of the standardised problem, which suits data in any units, and the other solvers
    /// none.
    pub l2: Option<f64>,
    /// The chance that a hidden unit is left out of a row's gradient.
    pub dropout: f64,
    /// How much each class counts.
    pub class_weights: ClassWeights,
    /// The share of rows to hold out as validation rows, unless those are given. By default `auto`
    /// holds out a tenth, up to 5,000 dense or 50,000 sparse rows, when it is left to decide how long to train: that is,
    /// with neither `passes` nor `tol`.
    pub holdout: Option<f64>,
}

impl Default for MlpConfig {
    fn default() -> Self {
        Self {
            hidden: vec![100],
            activation: Activation::Relu,
            l2: None,
            dropout: 0.0,
            class_weights: ClassWeights::Equal,
            holdout: None,
        }
    }
}

impl MlpConfig {
    /// Checks every setting. A fit does this too; call it to fail before reading any data.
    pub fn validate(&self) -> Result<()> {
        require(!self.hidden.contains(&0), "hidden width", "1 or more", 0)?;
        require_penalty("l2", self.l2)?;
        require_share("dropout", Some(self.dropout))?;
        require_share("holdout", self.holdout)
    }

    /// Trains a network. With validation rows, given or held out, `auto` stops when their loss no
    /// longer falls and returns the best weights, as do `sgd` and `hogwild` with a `tol`. The other
    /// solvers only trace it.
    pub fn fit(
        &self,
        train: &Dataset,
        validation: Option<&Dataset>,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Mlp, Report)> {
        self.fit_from(None, train, validation, options, monitor)
    }

    /// As [`fit`](Self::fit), beginning at the weights of `start`, if given. The rows may then be
    /// of one class.
    pub fn fit_from(
        &self,
        start: Option<&Mlp>,
        train: &Dataset,
        validation: Option<&Dataset>,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Mlp, Report)> {
        let (network, start) = self.checked_start(start, train)?;
        let workload = match train.rows {
            Rows::Dense(_) => Workload::Dense(network.dimension()),
            Rows::Sparse(_) => {
                Workload::of_rows(&train.rows, network.first().stride, options, 32, false)
            }
        };
        let holdout = holdout_share(self.holdout, train, options);
        let fit = Fit::new(
            train,
            validation,
            (&self.class_weights, holdout),
            workload,
            options,
            monitor,
        )?;
        if start.is_none() {
            fit.terms.require_two_classes(train)?;
        }
        let held = (fit.validation.as_ref())
            .filter(|_| fit.held_out)
            .map(|(_, terms)| terms.clone());
        let (start, threads) = (start.as_ref(), Some(fit.setup.threads));
        let (model, mut report) = match train.rows {
            Rows::Dense(matrix) => self.fit_dense(start, (matrix, train), &network, fit, monitor),
            Rows::Sparse(_) => self.fit_sparse(start, train, &network, fit, monitor),
        }?;
        if let Some(held) = held.filter(|_| HeldOut::is_wanted(options, monitor)) {
            report.held_out =
                HeldOut::predict(train.rows, &held, |rows| model.predict(rows, threads));
        }
        Ok((model, report))
    }

    /// The network and its start, if those, the settings and the data suit each other.
    pub(super) fn checked_start(
        &self,
        start: Option<&Mlp>,
        train: &Dataset,
    ) -> Result<(Network, Option<MlpParts>)> {
        self.validate()?;
        let (network, start) = (self.network::<f32>(train)?, start.map(Mlp::to_parts));
        let widths = || {
            network
                .layers
                .iter()
                .map(|layer| (layer.inputs, layer.outputs))
        };
        if start.as_ref().is_some_and(|start| {
            !widths().eq(start
                .layers
                .iter()
                .map(|layer| (layer.inputs, layer.outputs)))
        }) {
            return Err(Error::Model(format!(
                "a warm start needs layers of {:?}",
                widths().collect::<Vec<_>>()
            )));
        }
        Ok((network, start))
    }

    fn fit_dense(
        &self,
        start: Option<&MlpParts>,
        (matrix, train): (Matrix, &Dataset),
        network: &Network,
        mut fit: Fit,
        monitor: &mut Monitor,
    ) -> Result<(Mlp, Report)> {
        let (setup, team) = (&fit.setup, &fit.team);
        let mut units = self.units((matrix, &train.targets), start, &fit.terms, setup, team)?;
        if start.is_some() {
            // A column that is constant in these rows was not in earlier ones, and keeps its weights.
            units
                .inputs
                .gain
                .iter_mut()
                .filter(|gain| **gain == 0.0)
                .for_each(|gain| *gain = 1.0);
        }
        let validation = match &fit.validation {
            Some((
                Dataset {
                    rows: Rows::Dense(rows),
                    targets,
                    ..
                },
                terms,
            )) => Some(MlpObjective::new(
                network,
                &units,
                (*rows, targets),
                terms.clone(),
            )),
            Some(_) => {
                return Err(Error::Data(
                    "the validation rows are sparse, but the training rows dense".into(),
                ));
            }
            None => None,
        };
        let mut objective = self.objective::<f32>(
            network,
            &units,
            (matrix, &train.targets),
            fit.terms,
            setup.is_auto(),
        );
        let mut x = match start {
            Some(start) => units.parameters(network, start),
            None => starting_point(&objective, setup, team, monitor, &mut fit.ledger)?,
        };
        let mut engine = DenseEngine::new(
            &mut objective,
            validation.as_ref(),
            setup,
            team,
            monitor.cancel,
        )?
        .with_outputs(network.last().outputs);
        let score = |x: &[f32]| {
            let (data, terms) = fit.validation.as_ref()?;
            let model = units.model(network, x, data.targets.loss()).ok()?;
            score(data, terms, |rows| model.predict(rows, Some(setup.threads)))
        };
        let report = run_scored(&mut engine, &score, &mut x, setup, monitor, &mut fit.ledger)?;
        Ok((units.model(network, &x, train.targets.loss())?, report))
    }

    pub(super) fn network<T>(&self, train: &Dataset) -> Result<Network> {
        let widths = [
            &[train.rows.columns()],
            &self.hidden[..],
            &[train.targets.outputs()],
        ]
        .concat();
        let weights: f64 = widths
            .windows(2)
            .map(|pair| pair[0] as f64 * pair[1] as f64)
            .sum();
        require_size(weights)?;
        Ok(Network::new::<T>(&widths, self.activation))
    }

    pub(super) fn units(
        &self,
        (matrix, targets): (Matrix, &Targets),
        start: Option<&MlpParts>,
        terms: &Terms,
        setup: &Setup,
        team: &Team,
    ) -> Result<Units> {
        let bounds = start.map(|start| &start.input_bounds[..]);
        if !setup.is_auto() {
            matrix.ranges(team)?;
            let targets = TargetScaling::identity(targets.outputs());
            return Ok(Units {
                inputs: Scaling::centring(&vec![0.0; matrix.columns()], bounds.unwrap_or_default()),
                targets,
            });
        }
        let targets = TargetScaling::estimate(targets, terms);
        let stretch = if self.hidden.is_empty() {
            targets.stretch
        } else {
            1.0
        };
        let ridge = self.l2.unwrap_or(0.0) * stretch * stretch / targets.loss_scale;
        let key = setup.key.stream(Stream::Statistics);
        let inputs = Scaling::robust(&matrix, bounds, ridge, key, team)?;
        Ok(Units { inputs, targets })
    }

    pub(super) fn objective<'a, T: Real>(
        &self,
        network: &'a Network,
        units: &'a Units,
        train: (Matrix<'a>, &Targets<'a>),
        terms: Terms,
        auto: bool,
    ) -> MlpObjective<'a, T> {
        let default = if auto { DEFAULT_L2 } else { 0.0 };
        let penalty = |l, input| match self.l2 {
            Some(l2) => l2 * units.factor(network, l, input).powi(2) / units.targets.loss_scale,
            None => default,
        };
        let mut objective = MlpObjective::new(network, units, train, terms);
        objective.dropout = self.dropout;
        if self.l2.unwrap_or(default) > 0.0 {
            let layers = network.layers.iter().enumerate();
            let rows =
                layers.map(|(l, layer)| (0..layer.inputs).map(|i| T::of(penalty(l, i))).collect());
            objective.penalties = rows.collect();
        }
        objective
    }
}
