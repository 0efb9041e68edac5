//! Linear models.

mod fit;
mod incremental;
mod model;
mod problem;
mod shards;

pub use fit::LinearConfig;
pub use model::{Linear, LinearParts};
