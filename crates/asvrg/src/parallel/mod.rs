//! Worker threads, and the vector that they share.

mod access;
mod placement;
mod shared;
mod team;

pub(crate) use access::{Access, Gate};
pub use placement::Core;
pub(crate) use shared::SharedVector;
pub use team::available_threads;
pub(crate) use team::{Team, share};
