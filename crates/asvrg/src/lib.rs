//! Training on all CPU cores by asynchronous stochastic variance reduction (ASVRG; Fang and Lin,
//! AAAI 2017).
//!
//! [`MlpConfig::fit`] trains a neural network, [`LinearConfig::fit`] a linear model and
//! [`FmConfig::fit`] a factorization machine; [`minimize`] runs the same solvers on any
//! [`FiniteSum`].
//!
//! ```
//! use asvrg::{Dataset, Matrix, MlpConfig, Monitor, Options, Targets};
//!
//! let rows: &[f32] = &[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0];
//! let rows = Matrix::new(rows, 2)?;
//! let xor = Dataset::new(rows, Targets::Classes { labels: &[0, 1, 1, 0], classes: 2 })?;
//!
//! let (model, report) =
//!     MlpConfig::default().fit(&xor, None, &Options::default(), &mut Monitor::default())?;
//! println!("{} after {} passes", report.stop_reason, report.passes);
//!
//! let is_one: Vec<bool> = model.predict(&rows, None)?.iter().map(|&p| p > 0.5).collect();
//! assert_eq!(is_one, [false, true, true, false]);
//! # Ok::<(), asvrg::Error>(())
//! ```

mod check;
pub mod cluster;
mod data;
mod error;
mod fm;
mod held_out;
mod incremental;
mod kernel;
mod linear;
mod loss;
mod mlp;
mod named;
mod objective;
mod parallel;
mod precondition;
mod predict;
mod prepare;
mod random;
mod real;
mod score;
mod solver;
pub mod theory;

pub use check::{GradientCheck, check_gradient};
pub use data::{Bound, ClassWeights, Csr, Dataset, Elements, Matrix, Rows, Targets};
pub use error::{Error, Result};
pub use fm::{Fm, FmConfig, FmParts};
pub use held_out::HeldOut;
pub use incremental::{History, Moments};
pub use linear::{Linear, LinearConfig, LinearParts, LinearView};
pub use loss::{Loss, Prediction};
pub use mlp::{Activation, Layer, Mlp, MlpConfig, MlpParts};
pub use objective::{Batch, FiniteSum, Snapshot};
#[doc(hidden)]
pub use parallel::Core;
pub use parallel::available_threads;
pub use real::Real;
pub use solver::{
    Delay, LipschitzSource, Measure, Monitor, Options, Phase, Record, Report, Solver, Step,
    StopReason, TheoryUsed, minimize,
};
