//! Training a model of any kind.

use asvrg::{
    Activation, Dataset, FmConfig, LinearConfig, Loss, MlpConfig, Monitor, Options, Report,
};
use asvrg_io::Model::{Fm, Linear, Mlp};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::data::{DataArrays, DataSlices};
use crate::model::Model;
use crate::supervise::{Interruption, Outcome, supervise};

/// A model and its objective, in the library's terms.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Config {
    Mlp {
        hidden: Vec<usize>,
        activation: Activation,
        l2: f64,
        dropout: f64,
        holdout: f64,
    },
    Linear {
        loss: Loss,
        l2: f64,
        l1: f64,
        non_negative: bool,
        intercept: bool,
        penalised_intercept: Option<f64>,
    },
    Fm {
        rank: usize,
        l2: Option<f64>,
        holdout: Option<f64>,
    },
}

impl Config {
    fn fit(
        self,
        start: Option<&asvrg_io::Model>,
        (train, validation): (&Dataset, Option<&Dataset>),
        options: &Options,
        monitor: &mut Monitor,
    ) -> asvrg::Result<(asvrg_io::Model, Report)> {
        macro_rules! fit_as {
            ($kind:ident, $config:expr) => {{
                let start = match start {
                    None => None,
                    Some($kind(start)) => Some(start),
                    Some(_) => {
                        return Err(asvrg::Error::Model("the start is of another kind".into()));
                    }
                };
                let (model, report) =
                    $config.fit_from(start, train, validation, options, monitor)?;
                Ok(($kind(model), report))
            }};
        }
        match self {
            Self::Mlp {
                hidden,
                activation,
                l2,
                dropout,
                holdout,
            } => fit_as!(
                Mlp,
                MlpConfig {
                    hidden,
                    activation,
                    l2: Some(l2),
                    dropout,
                    holdout: Some(holdout),
                    ..MlpConfig::default()
                }
            ),
            Self::Linear {
                loss,
                l2,
                l1,
                non_negative,
                intercept,
                penalised_intercept,
            } => fit_as!(
                Linear,
                LinearConfig {
                    loss: Some(loss),
                    l2: Some(l2),
                    l1,
                    non_negative,
                    intercept,
                    penalised_intercept,
                    ..LinearConfig::default()
                }
            ),
            Self::Fm { rank, l2, holdout } => fit_as!(
                Fm,
                FmConfig {
                    rank,
                    l2,
                    holdout,
                    ..FmConfig::default()
                }
            ),
        }
    }
}

#[pyfunction]
pub fn fit<'py>(
    config: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
    train: DataArrays<'py>,
    validation: Option<DataArrays<'py>>,
    start: Option<&Model>,
    observer: Option<Py<PyAny>>,
) -> PyResult<Outcome<'py, Model>> {
    let py = config.py();
    let config: Config = pythonize::depythonize(config)?;
    let options = crate::options::read(options)?;
    let train = train.lend()?;
    let validation = validation.as_ref().map(DataArrays::lend).transpose()?;
    supervise(py, observer, &Interruption::default(), |monitor| {
        let validation = validation.map(DataSlices::checked).transpose()?;
        let data = (&train.checked()?, validation.as_ref());
        let (model, report) = config.fit(start.map(|start| &start.0), data, &options, monitor)?;
        Ok((Model(model), report))
    })
}
