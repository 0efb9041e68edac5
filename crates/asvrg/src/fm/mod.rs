//! Factorization machines (Rendle 2010). Matrix factorization with biases is one of them, on rows
//! that hold a 1 for the user and a 1 for the item.

mod fit;
mod head;
mod incremental;
mod model;
mod plan;
mod search;
mod shards;
mod trainer;

pub use fit::FmConfig;
pub(crate) use head::FactorHead;
pub use model::{Fm, FmParts};
pub(crate) use search::Recipe;
