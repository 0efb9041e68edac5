//! The solver: one outer loop ([`run`]), what steers it ([`control`]) and what it drives
//! ([`engine`]).

mod checkpoint;
mod control;
mod curvature;
mod dense;
mod engine;
mod ledger;
mod monitor;
mod options;
mod report;
mod run;
mod sampling;
mod setup;
pub(crate) mod sparse;

pub(crate) use curvature::Curvature;
pub(crate) use dense::{DenseEngine, mean_value};
pub(crate) use engine::{Cycle, Engine, Epoch, Exact, Landscape, Place, Tally};
pub(crate) use ledger::Ledger;
pub(crate) use monitor::Cancel;
pub use monitor::Monitor;
pub use options::{Measure, Options, Solver, Step};
pub use report::{Delay, LipschitzSource, Phase, Record, Report, StopReason, TheoryUsed};
pub(crate) use run::{run, run_scored};
pub(crate) use setup::{Setup, Workload};

use crate::error::require;
use crate::objective::FiniteSum;
use crate::parallel::Team;
use crate::{Error, Result};

/// Minimises a finite sum, starting from `x` and leaving the result there.
///
/// After an error `x` is the last point that was sound.
///
/// ```
/// use asvrg::{Batch, FiniteSum, Monitor, Options, minimize};
///
/// /// fᵢ(x) = (x − aᵢ)²/2, least at the mean of a.
/// struct Spread(Vec<f64>);
///
/// impl FiniteSum for Spread {
///     type Real = f64;
///     type Scratch = ();
///     fn terms(&self) -> usize { self.0.len() }
///     fn dimension(&self) -> usize { 1 }
///     fn scratch(&self) {}
///     fn gradient(&self, x: &[f64], batch: Batch, gradient: &mut [f64], _: &mut ()) -> f64 {
///         let size = batch.terms.len() as f64;
///         let errors = batch.terms.iter().map(|&i| x[0] - self.0[i]);
///         gradient[0] = errors.clone().sum::<f64>() / size;
///         errors.map(|e| e * e / 2.0).sum::<f64>() / size
///     }
/// }
///
/// let mut objective = Spread((0..=1000).map(f64::from).collect());
/// let mut x = [0.0];
/// let options = Options { tol: Some(1e-12), ..Options::default() };
/// minimize(&mut objective, &mut x, &options, &mut Monitor::default())?;
/// assert!((x[0] - 500.0).abs() < 1e-8);
/// # Ok::<(), asvrg::Error>(())
/// ```
pub fn minimize<F: FiniteSum>(
    objective: &mut F,
    x: &mut [F::Real],
    options: &Options,
    monitor: &mut Monitor,
) -> Result<Report> {
    let mut ledger = Ledger::start(options, monitor)?;
    let (terms, dimension) = (objective.terms(), objective.dimension());
    if terms == 0 || dimension == 0 {
        return Err(Error::Data(format!(
            "the sum has {terms} terms and {dimension} parameters"
        )));
    }
    require(
        x.len() == dimension,
        "starting point",
        &format!("{dimension} long"),
        x.len(),
    )?;
    let setup = Setup::new(options, ledger.key, terms, Workload::Dense(dimension))?;
    let team = Team::new(setup.threads)?;
    let mut engine = DenseEngine::new(objective, None, &setup, &team, monitor.cancel)?;
    run(&mut engine, x, &setup, monitor, &mut ledger)
}
