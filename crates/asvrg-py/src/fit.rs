//! Training a model of any kind.

use asvrg::{
    Activation, Dataset, FmConfig, History, LinearConfig, Loss, MlpConfig, Monitor, Options,
    Report, Step,
};
use asvrg_io::ModelConfig;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Deserialize;

use crate::data::{DataArrays, DataSlices};
use crate::model::Model;
use crate::supervise::{Interruption, Outcome, attend_to, supervise};

/// Multiplications in a pass, up to which a linear fit makes many records a second.
const FEW_PRODUCTS: usize = 100_000;

/// A model and its objective, in the library's terms.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Config {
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

/// How the training rows are to be used.
enum Course<'a> {
    /// As all that there are, with these validation rows.
    Whole(Option<&'a Dataset<'a>>),
    /// As the next batch of a stream.
    Batch(&'a mut History),
}

impl Config {
    fn fit(
        self,
        start: Option<&asvrg_io::Model>,
        (train, course): (&Dataset, Course),
        options: &Options,
        monitor: &mut Monitor,
    ) -> asvrg::Result<(asvrg_io::Model, Report)> {
        let config = self.settle();
        match course {
            Course::Whole(held) => config.fit_from(start, train, held, options, monitor),
            Course::Batch(past) => config.fit_batch(start, past, train, options, monitor),
        }
    }

    pub fn settle(self) -> ModelConfig {
        match self {
            Self::Mlp {
                hidden,
                activation,
                l2,
                dropout,
                holdout,
            } => ModelConfig::Mlp(MlpConfig {
                hidden,
                activation,
                l2: Some(l2),
                dropout,
                holdout: Some(holdout),
                ..MlpConfig::default()
            }),
            Self::Linear {
                loss,
                l2,
                l1,
                non_negative,
                intercept,
                penalised_intercept,
            } => ModelConfig::Linear(LinearConfig {
                loss: Some(loss),
                l2: Some(l2),
                l1,
                non_negative,
                intercept,
                penalised_intercept,
                ..LinearConfig::default()
            }),
            Self::Fm { rank, l2, holdout } => ModelConfig::Fm(FmConfig {
                rank,
                l2,
                holdout,
                ..FmConfig::default()
            }),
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
    let is_small = matches!(config, Config::Linear { .. })
        && options.epoch_length.is_none()
        && options.step == Step::Measured
        && validation.is_none()
        && train.products() <= FEW_PRODUCTS;
    let work = |monitor: &mut Monitor| {
        let validation = validation.map(DataSlices::checked).transpose()?;
        let data = (&train.checked()?, Course::Whole(validation.as_ref()));
        let (model, report) = config.fit(start.map(|start| &start.0), data, &options, monitor)?;
        Ok((Model(model), report))
    };
    match is_small {
        true => attend_to(py, observer, work),
        false => supervise(py, observer, &Interruption::default(), work),
    }
}

/// Also returns the history that the next batch needs.
#[pyfunction]
pub fn fit_batch<'py>(
    config: &Bound<'py, PyAny>,
    options: &Bound<'py, PyAny>,
    batch: DataArrays<'py>,
    history: &Bound<'py, PyAny>,
    start: Option<&Model>,
    observer: Option<Py<PyAny>>,
) -> PyResult<(Outcome<'py, Model>, Bound<'py, PyDict>)> {
    let py = config.py();
    let config: Config = pythonize::depythonize(config)?;
    let options = crate::options::read(options)?;
    let (batch, mut history) = (batch.lend()?, crate::history::read(history)?);
    let outcome = supervise(py, observer, &Interruption::default(), |monitor| {
        let data = (&batch.checked()?, Course::Batch(&mut history));
        let (model, report) = config.fit(start.map(|start| &start.0), data, &options, monitor)?;
        Ok((Model(model), report))
    })?;
    Ok((outcome, crate::history::write(py, history)?))
}
