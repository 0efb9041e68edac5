//! Engines for models that keep one record of parameters for each column, and whose rows touch
//! only their own columns' records. An update costs O(the row's non-zeros).

mod crew;
mod dual;
mod hessian;
mod newton;
mod penalty;
mod primal;
mod proximal;
mod quadratic;
mod steering;
mod step;
mod sum;
mod sweep;
mod table;
mod visit;
mod working_set;

pub(crate) use dual::DualEngine;
pub(crate) use hessian::{cost_per_term, hessian};
pub(crate) use newton::{MOST_WEIGHTS, Newton, sample_size};
pub(crate) use penalty::Penalty;
pub(crate) use primal::{Pace, PrimalEngine};
pub(crate) use sum::{Head, SparseSum};
pub(crate) use sweep::mean_loss;
pub(crate) use table::{Factors, Pooled};

/// A linear model's objective.
pub(crate) type Linear<'a, T> = SparseSum<'a, T, crate::fm::FactorHead<T>>;
