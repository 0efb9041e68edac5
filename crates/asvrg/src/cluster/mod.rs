//! Fitting one model to rows that lie in several places.
//!
//! Each place holds a [`Shard`], which answers requests from its own rows. The fit runs in one
//! place, on the same outer loop as any other, and reaches the shards through a [`Transport`].
//! Requests and replies are plain bytes, and replies [`merge`] in any grouping, so a transport can
//! sum them in a tree. A reply depends only on the rows and the request: a lost shard can be built
//! again and asked again.
//!
//! [`InProcess`] is the transport for shards in this process. The Python package has one for Dask.
//!
//! ```
//! use asvrg::cluster::{InProcess, Shard};
//! use asvrg::{Dataset, LinearConfig, Matrix, Monitor, Options, Targets};
//!
//! let parts: [(&[f32], &[f64]); 2] = [(&[0.0, 1.0], &[1.0, 3.0]), (&[2.0, 3.0], &[5.0, 7.0])];
//! let mut shards = Vec::new();
//! for (index, (x, values)) in parts.into_iter().enumerate() {
//!     let data = Dataset::new(Matrix::new(x, 1)?, Targets::Values { values, outputs: 1 })?;
//!     shards.push(Shard::new(data, index, 1));
//! }
//!
//! let config = LinearConfig { l2: Some(0.0), ..LinearConfig::default() };
//! let mut transport = InProcess::new(shards);
//! let (model, _) = config.fit_shards(&mut transport, &Options::default(), &mut Monitor::default())?;
//! assert!((model.to_parts().weights[0] - 2.0).abs() < 1e-6);
//! # Ok::<(), asvrg::Error>(())
//! ```

mod census;
pub(crate) mod convex;
pub(crate) mod dense;
pub(crate) mod driver;
mod in_process;
pub(crate) mod layout;
pub(crate) mod message;
mod quasi_newton;
pub(crate) mod remote;
mod sample;
pub(crate) mod shard;
pub(crate) mod sparse;
pub(crate) mod stochastic;

pub use in_process::InProcess;
pub use message::merge;
pub use shard::Shard;

use crate::Result;

/// Carries a fit's messages to all its shards. An error from it ends the fit.
pub trait Transport {
    /// Sets the brief: what the shards have agreed on, such as the columns' scales. It goes with
    /// every later request, but changes only a few times in a fit. At first it is empty.
    fn brief(&mut self, brief: Vec<u8>) -> Result<()>;

    /// One round: has each shard [answer](Shard::answer) `request`, and [`merge`]s the replies.
    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>>;
}
