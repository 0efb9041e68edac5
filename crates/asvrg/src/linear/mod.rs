//! Linear models.

mod fit;
mod incremental;
mod model;
mod path;
mod problem;
mod shards;
mod view;

pub use fit::LinearConfig;
pub use model::{Linear, LinearParts};
pub use view::LinearView;
