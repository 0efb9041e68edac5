//! Linear models.

mod fit;
mod incremental;
mod model;

pub use fit::LinearConfig;
pub use model::{Linear, LinearParts};
