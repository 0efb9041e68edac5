//! The multilayer perceptron.

mod activation;
mod fit;
mod incremental;
mod model;
mod network;
mod objective;
mod pass;
mod selection;
mod shards;
mod sparse;
mod start;
mod subspace;
#[cfg(test)]
mod tests;
mod units;

pub use activation::Activation;
pub use fit::MlpConfig;
pub use model::{Layer, Mlp, MlpParts};
