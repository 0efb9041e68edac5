//! One module for each command: its arguments, and a `run` method.

pub mod completions;
pub mod convert;
pub mod eval;
pub mod export;
pub mod inspect;
pub mod predict;
pub mod recommend;
pub mod speedup;
pub mod theory;
pub mod train;
