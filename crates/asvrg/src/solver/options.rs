//! What a caller may set, and the defaults for the rest.

use std::time::Duration;

use crate::Result;
use crate::error::require;
use crate::named::named_enum;

/// The most threads, and the most simulated workers.
const MAX_WORKERS: usize = 1024;
/// The largest batch.
const MAX_BATCH: usize = 1 << 27;

named_enum! {
    /// The method. All are one loop with the update v = ∇f_B(x) − c·(∇f_B(x̃) − ∇f(x̃)); the five
    /// named ones are the textbook algorithms, with a constant step and no preconditioner.
    #[derive(Default)]
    pub enum Solver ("solver") {
        /// Preconditioned, with its own steps, phases and roll-back.
        #[default]
        Auto = "auto",
        /// c = 1, and no lock.
        AsvrgWild = "asvrg-wild",
        /// c = 1, and x is read and updated under a lock.
        AsvrgAtom = "asvrg-atom",
        /// c = 1, on one thread.
        Svrg = "svrg",
        /// c = 0, and no lock.
        Hogwild = "hogwild",
        /// c = 0, on one thread.
        Sgd = "sgd",
    }
}

impl Solver {
    /// Whether it always runs on one thread.
    pub fn is_serial(self) -> bool {
        matches!(self, Self::Svrg | Self::Sgd)
    }

    /// Whether it is a textbook method with c = 1.
    pub fn is_variance_reduced(self) -> bool {
        matches!(self, Self::AsvrgWild | Self::AsvrgAtom | Self::Svrg)
    }
}

/// How the step γ is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Step {
    /// From measured curvature and the delay.
    #[default]
    Measured,
    /// This step; for `auto`, at most this step.
    Fixed(f64),
    /// The step and epoch length of the paper's [theorems](crate::theory), with batch 1 unless told
    /// otherwise. `auto` then means `asvrg-wild`.
    Theory {
        /// L. By default what the objective knows, or else an estimate at the starting point.
        lipschitz: Option<f64>,
    },
}

impl Step {
    pub(crate) fn fixed(self) -> Option<f64> {
        if let Self::Fixed(step) = self {
            Some(step)
        } else {
            None
        }
    }
}

/// Where the exact objective and gradient norm are wanted even though the solver does not need
/// them. Such a measurement counts towards neither passes nor seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Measure {
    /// Nowhere. After a stochastic epoch the objective is the mean over the epoch's batches.
    #[default]
    Never,
    /// At the result.
    Last,
    /// After every epoch.
    Every,
}

/// The settings of a fit. `None` leaves the choice to the solver.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The method.
    pub solver: Solver,
    /// Real threads. By default all that are available, and fewer when the work is small.
    pub threads: Option<usize>,
    /// The step γ.
    pub step: Step,
    /// Terms in one update.
    pub batch: Option<usize>,
    /// The most passes. A pass is n terms visited, so a full gradient is one.
    pub passes: Option<f64>,
    /// Stop when the gradient norm has fallen by this factor or, where f is not smooth, when more
    /// training gains less than this share of the progress so far; `sgd` and `hogwild` apply the
    /// second test only if this is set. 0 runs to the pass limit. By
    /// default `auto` stops on either test at 1e-4.
    pub tol: Option<f64>,
    /// Makes `auto`, serial and simulated fits repeat bit for bit on one machine and thread count.
    pub seed: Option<u64>,
    /// Updates between snapshots, m. By default one pass of them.
    pub epoch_length: Option<usize>,
    /// Passes with c = 0 before variance reduction begins.
    pub warm_passes: Option<f64>,
    /// Gives a named solver the objective's preconditioner, which `auto` always uses. Its step,
    /// batches and starting point stay the textbook's. It has no effect on sparse updates.
    pub precondition: bool,
    /// Run this many logical workers in lock-step, each reading P − 1 updates late.
    pub simulate_workers: Option<usize>,
    /// End by this time, with `auto` planning for it as it does for a pass limit. A fit that writes
    /// checkpoints keeps to its plan, and is cut off.
    pub time_limit: Option<Duration>,
    /// Extra measurements for the trace.
    pub measure: Measure,
    /// The most memory for keeping the terms' state at the snapshot. Without it an update takes a
    /// second gradient.
    pub cache_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            solver: Solver::Auto,
            threads: None,
            step: Step::Measured,
            batch: None,
            passes: None,
            tol: None,
            seed: None,
            epoch_length: None,
            warm_passes: None,
            precondition: false,
            simulate_workers: None,
            time_limit: None,
            measure: Measure::Never,
            cache_bytes: 512 << 20,
        }
    }
}

impl Options {
    /// The solver that will run.
    pub fn method(&self) -> Solver {
        match (self.solver, self.step) {
            (Solver::Auto, Step::Theory { .. }) => Solver::AsvrgWild,
            (solver, _) => solver,
        }
    }

    /// Checks every setting. A fit does this too; call it to fail before reading any data.
    pub fn validate(&self) -> Result<()> {
        let lipschitz = match self.step {
            Step::Theory { lipschitz } => {
                let covered = self.method().is_variance_reduced();
                require(
                    covered,
                    "solver",
                    "variance-reduced for the theory's step",
                    self.solver,
                )?;
                require(
                    !self.precondition,
                    "preconditioner",
                    "off for the theory's step",
                    "on",
                )?;
                lipschitz
            }
            _ => None,
        };
        for (name, value) in [
            ("step", self.step.fixed()),
            ("passes", self.passes),
            ("Lipschitz constant", lipschitz),
        ] {
            if let Some(value) = value {
                require(
                    value.is_finite() && value > 0.0,
                    name,
                    "a positive number",
                    value,
                )?;
            }
        }
        for (name, value) in [("tol", self.tol), ("warm passes", self.warm_passes)] {
            if let Some(value) = value {
                require(value.is_finite() && value >= 0.0, name, "0 or more", value)?;
            }
        }
        for (name, count, most) in [
            ("threads", self.threads, MAX_WORKERS),
            ("simulated workers", self.simulate_workers, MAX_WORKERS),
            ("batch", self.batch, MAX_BATCH),
            ("epoch length", self.epoch_length, 1 << 50),
        ] {
            if let Some(count) = count {
                require(
                    (1..=most).contains(&count),
                    name,
                    &format!("from 1 to {most}"),
                    count,
                )?;
            }
        }
        if let Some(workers) = self.simulate_workers.filter(|_| self.solver.is_serial()) {
            let expected = format!("1 for the serial solver {}", self.solver);
            require(workers == 1, "simulated workers", &expected, workers)?;
        }
        if let Some(passes) = self.passes.filter(|_| self.method().is_variance_reduced()) {
            let expected = format!(
                "above 1 for {}, whose full gradient takes one",
                self.method()
            );
            let can_update = passes > 1.0 || self.warm_passes.is_some_and(|warm| warm > 0.0);
            require(can_update, "passes", &expected, passes)?;
        }
        Ok(())
    }
}
