//! The settings of the library's models behind one type.

use asvrg::cluster::Transport;
use asvrg::{
    Dataset, Error, FmConfig, History, LinearConfig, MlpConfig, Monitor, Options, Report, Result,
};

use crate::model::Model;

/// The settings of a [`Model`] of any kind. Each method is that of the config inside.
#[derive(Clone, Debug)]
pub enum ModelConfig {
    /// A multilayer perceptron's.
    Mlp(MlpConfig),
    /// A linear model's.
    Linear(LinearConfig),
    /// A factorization machine's.
    Fm(FmConfig),
}

/// Evaluates `$fit` with the config inside and a `$start` of the same kind, and wraps its model.
macro_rules! fit_any {
    ($any:expr, $given:expr, |$config:ident, $start:ident| $fit:expr) => {
        fit_any!(@ [Mlp, Linear, Fm], $any, $given, $config, $start, $fit)
    };
    (@ [$($kind:ident),+], $any:expr, $given:expr, $config:ident, $start:ident, $fit:expr) => {
        match $any {$(
            ModelConfig::$kind($config) => {
                let $start = match $given {
                    None => None,
                    Some(Model::$kind(start)) => Some(start),
                    Some(_) => return Err(Error::Model("the start is of another kind".into())),
                };
                $fit.map(|(model, report)| (Model::$kind(model), report))
            }
        )+}
    };
}

impl ModelConfig {
    /// As [`MlpConfig::validate`].
    pub fn validate(&self) -> Result<()> {
        match self {
            Self::Mlp(config) => config.validate(),
            Self::Linear(config) => config.validate(),
            Self::Fm(config) => config.validate(),
        }
    }

    /// As [`MlpConfig::fit_from`].
    pub fn fit_from(
        &self,
        start: Option<&Model>,
        train: &Dataset,
        validation: Option<&Dataset>,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Model, Report)> {
        fit_any!(self, start, |config, start| {
            config.fit_from(start, train, validation, options, monitor)
        })
    }

    /// As [`MlpConfig::fit_batch`].
    pub fn fit_batch(
        &self,
        start: Option<&Model>,
        history: &mut History,
        batch: &Dataset,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Model, Report)> {
        fit_any!(self, start, |config, start| {
            config.fit_batch(start, history, batch, options, monitor)
        })
    }

    /// As [`MlpConfig::fit_shards`].
    pub fn fit_shards(
        &self,
        transport: &mut dyn Transport,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Model, Report)> {
        fit_any!(self, None::<&Model>, |config, _start| {
            config.fit_shards(transport, options, monitor)
        })
    }
}
