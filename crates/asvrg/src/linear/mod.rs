//! Linear models.

mod fit;
mod incremental;
mod model;
mod shards;

pub use fit::LinearConfig;
pub use model::{Linear, LinearParts};
