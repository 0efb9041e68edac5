//! What every model's fit begins with: the clock, the terms, the validation rows and the threads.

use crate::data::{ClassWeights, Dataset, Rows, Terms};
use crate::error::require;
use crate::parallel::Team;
use crate::random::Stream;
use crate::solver::{Ledger, Setup, Workload};
use crate::{Error, Monitor, Options, Result, Solver};

/// The most parameters in a model.
const MAX_PARAMETERS: usize = 1 << 30;

pub(crate) struct Fit<'a> {
    pub terms: Terms,
    /// Given, or held out of the training rows.
    pub validation: Option<(Dataset<'a>, Terms)>,
    pub held_out: bool,
    pub setup: Setup,
    pub team: Team,
    pub ledger: Ledger,
}

impl<'a> Fit<'a> {
    /// Holds out the share `holdout` of the rows, unless there is a `validation` set.
    pub fn new(
        train: &Dataset<'a>,
        validation: Option<&Dataset<'a>>,
        (class_weights, holdout): (&ClassWeights, f64),
        workload: Workload,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<Self> {
        let ledger = Ledger::start(options, monitor)?;
        let class_weights = class_weights.resolve(train)?;
        let class_weights = class_weights.as_deref();
        let holdout = if validation.is_some() { 0.0 } else { holdout };
        let (terms, held) = Terms::split(
            train,
            class_weights,
            holdout,
            ledger.key.stream(Stream::Holdout),
        )?;
        let setup = Setup::new(options, ledger.key, terms.len(), workload)?.reading(train);
        let team = Team::new(setup.threads)?;
        let held_out = held.is_some();
        let validation = match validation {
            Some(data) => {
                let terms = check_validation(data, train, &team)
                    .and_then(|()| Terms::all(data, class_weights));
                Some((
                    *data,
                    terms.map_err(|error| Error::Data(format!("validation data: {error}")))?,
                ))
            }
            None => held.map(|terms| (*train, terms)),
        };
        Ok(Self {
            terms,
            validation,
            held_out,
            setup,
            team,
            ledger,
        })
    }
}

fn check_validation(data: &Dataset, train: &Dataset, team: &Team) -> Result<()> {
    let describe = |data: &Dataset| {
        let (columns, targets) = (data.rows.columns(), data.targets);
        format!(
            "{columns} columns and {} {} outputs",
            targets.outputs(),
            targets.loss()
        )
    };
    let (found, expected) = (describe(data), describe(train));
    if found != expected {
        return Err(Error::Data(format!(
            "it has {found}, but the training data has {expected}"
        )));
    }
    match data.rows {
        Rows::Dense(matrix) => matrix.ranges(team).map(drop),
        Rows::Sparse(_) => Ok(()),
    }
}

/// The share of rows to hold out. Unless one is `given`, `auto` takes a tenth, up to 5,000 rows
/// (of sparse ones, which each say less, 50,000), when it is left to decide how long to train.
pub(crate) fn holdout_share(given: Option<f64>, train: &Dataset, options: &Options) -> f64 {
    holdout_share_of(given, (train.rows.rows(), &train.rows), options)
}

/// The same for so many `rows` that are `like` these.
pub(crate) fn holdout_share_of(
    given: Option<f64>,
    (rows, like): (usize, &Rows),
    options: &Options,
) -> f64 {
    let rows = rows as f64;
    let open_ended = options.passes.is_none() && options.tol.is_none();
    // A handful of validation rows says less than training on them would.
    let worthwhile = options.method() == Solver::Auto && open_ended && rows >= 200.0;
    let most = if matches!(like, Rows::Dense(_)) {
        5e3
    } else {
        5e4
    };
    given.unwrap_or(if worthwhile {
        (most / rows).min(0.1)
    } else {
        0.0
    })
}

pub(crate) fn require_size(parameters: f64) -> Result<()> {
    let limit = format!("at most {MAX_PARAMETERS} weights");
    require(
        parameters <= MAX_PARAMETERS as f64,
        "model size",
        &limit,
        parameters,
    )
}

pub(crate) fn require_penalty(name: &'static str, value: Option<f64>) -> Result<()> {
    let value = value.unwrap_or(0.0);
    require(
        (0.0..=f64::from(f32::MAX)).contains(&value),
        name,
        "finite, and 0 or more",
        value,
    )
}

pub(crate) fn require_share(name: &'static str, value: Option<f64>) -> Result<()> {
    let value = value.unwrap_or(0.0);
    require(
        (0.0..1.0).contains(&value),
        name,
        "at least 0 and below 1",
        value,
    )
}
