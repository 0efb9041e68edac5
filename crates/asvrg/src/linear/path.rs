//! The way to a very weak L1 penalty, through stronger ones.
//!
//! With about as many columns as rows, classes are separable. A fit would at once find a separating
//! model that uses every column, and so weak a penalty would take for ever to thin that out.

use crate::Result;
use crate::parallel::Team;
use crate::real::Real;
use crate::solver::sparse::{Head, Linear, Penalty, SparseSum};
use crate::solver::{Cancel, Setup};

/// A penalty is very weak at this share of the one that keeps all weights at zero.
const WEAK: f64 = 3e-4;
/// The share at which the path begins, and the factor between its stages.
const FIRST: f64 = 0.03;
const STRIDE: f64 = 3.0;
/// A stage's most passes, and its tolerance.
const PASSES: f64 = 200.0;
const TOL: f64 = 1e-3;

/// The factors on the penalty for the stages before the last, if any are needed from `x`.
pub(super) fn factors<T: Real>(
    sum: &Linear<T>,
    x: &[T],
    setup: &Setup,
    team: &Team,
) -> Result<Vec<f64>> {
    let Penalty { l1, units, .. } = &sum.penalty;
    let may_separate = sum.head.loss.saturates() && 2 * sum.design.columns >= sum.terms.len();
    if !(may_separate && *l1 > T::zero() && setup.pass_limit >= 5.0 * PASSES) {
        return Ok(Vec::new());
    }
    let (_, gradient) = sum.mean_gradient(x, 0, team, Cancel::default())?;
    let records = gradient.chunks(sum.head.width()).zip(units);
    let strongest = records
        .flat_map(|(slopes, &unit)| slopes.iter().map(move |g| g.abs() / (*l1 * unit).wide()))
        .filter(|factor| factor.is_finite())
        .fold(0.0, f64::max);
    let factors = std::iter::successors(Some(FIRST * strongest), |factor| Some(factor / STRIDE));
    let is_needed = |factor: &f64| WEAK * strongest > 1.0 && *factor > STRIDE.sqrt();
    // Past twenty stages, the penalty is lost in rounding.
    Ok(factors.take_while(is_needed).take(20).collect())
}

/// The objective and the settings of a stage that begins after so many `passes`.
pub(super) fn stage<'a, T: Real>(
    sum: &Linear<'a, T>,
    factor: f64,
    setup: &Setup,
    passes: f64,
) -> (Linear<'a, T>, Setup) {
    let penalty = Penalty {
        l1: sum.penalty.l1 * T::of(factor),
        tail_l1: sum.penalty.tail_l1 * T::of(factor),
        ..sum.penalty.clone()
    };
    // Half of the budget is kept for the last stage.
    let mut stage = setup.stage(setup.terms, (passes + PASSES).min(setup.pass_limit / 2.0));
    stage.options.tol = Some(TOL);
    (SparseSum { penalty, ..*sum }, stage)
}
