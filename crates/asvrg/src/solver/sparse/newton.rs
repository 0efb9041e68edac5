//! Full whitening for linear models with few weights.
//!
//! No diagonal preconditioner helps with columns that are nearly collinear or classes that are
//! nearly separable, and business tables have both. With few weights the exact Hessian is cheap,
//! and with it the full gradient alone makes the step: a damped proximal Newton method.

use nalgebra::{DMatrix, DVector};

use super::Linear;
use super::hessian::{cost_per_term, hessian};
use super::quadratic::Quadratic;
use super::sum::Head;
use crate::parallel::Team;
use crate::real::Real;
use crate::solver::control::DEFAULT_TOL;
use crate::solver::engine::Exact;
use crate::solver::monitor::Cancel;
use crate::solver::setup::Setup;
use crate::{Loss, Result};

/// The most weights that a Hessian is formed for.
pub(crate) const MOST_WEIGHTS: usize = 2500;
/// Multiplications that take no time worth saving.
const TRIFLE: f64 = 1e7;
/// Any less would be lost in the Hessian's rounding.
const LEAST_DAMPING: f64 = 1e-14;
/// The sample for a head start has this many terms for each weight. Its minimiser is then within
/// about 1% of the objective, and each step with its Hessian gains nearly two digits more.
const TERMS_PER_WEIGHT: usize = 100;

pub(crate) struct Newton<T> {
    /// The dual passes after which it takes over.
    pub from_pass: f64,
    /// Added to the Hessian's diagonal, in units of each column's typical curvature.
    pub damping: f64,
    /// It has finished when a step promises less than this share of the objective, and the squared
    /// optimality measure is below it too.
    least_gain: f64,
    /// An old Hessian serves for as long as each step promises this many times less than the last.
    good_pace: f64,
    /// The terms to take a head start on, if there are many more.
    sample: Option<usize>,
    /// Where it last stood.
    pub(super) last: Option<Point<T>>,
    /// The sample's Hessian, until it is used.
    rough: Option<DMatrix<f64>>,
}

/// What a sweep found, and the mean loss's gradient.
type Swept = (Exact, Vec<f64>);
type At<'a, T, R> = &'a dyn Fn(&[T]) -> Result<R>;

/// Weights, and the full gradient of the mean loss there.
pub(super) struct Point<T> {
    pub x: Vec<T>,
    pub exact: Exact,
    pub gradient: Vec<f64>,
}

impl<T: Real> Newton<T> {
    /// It begins at once where it should cost less than the dual passes and the budget has room,
    /// and otherwise when those have cost as much as it would.
    pub fn new(sum: &Linear<T>, setup: &Setup) -> Self {
        let ((columns, row_len), outputs, n) =
            (sum.shape(), sum.head.outputs as f64, sum.terms.len() as f64);
        let (weights, in_row) = ((columns + 1) as f64 * outputs, (row_len + 1.0) * outputs);
        let quadratic = sum.head.loss == Loss::Squared;
        let (hessians, passes) = if quadratic { (1.0, 3.0) } else { (4.0, 30.0) };
        let step = |terms: f64| terms * cost_per_term(sum).0 + weights.powi(3) / 8.0;
        let pass = n * (100.0 + in_row);
        // One exact Hessian settles a quadratic, which beats several passes if it is cheap.
        let direct = quadratic && step(n) <= 1.5 * pass && setup.pass_limit >= passes;
        let sample = sample_size(sum).filter(|_| !direct);
        let cheap =
            hessians * step(sample.map_or(n, |terms| terms as f64)) <= TRIFLE.max(16.0 * pass);
        let from_pass = match cheap && setup.pass_limit >= sample.map_or(passes, |_| 2.0) {
            _ if weights > MOST_WEIGHTS as f64 => f64::INFINITY,
            true => 0.0,
            false => {
                (2.0 * hessians * step(n) / pass).clamp(30.0, (setup.pass_limit / 2.0).max(30.0))
            }
        };
        let tol = setup.options.tol.unwrap_or(DEFAULT_TOL);
        Self {
            from_pass,
            damping: if quadratic { LEAST_DAMPING } else { 1e-3 },
            least_gain: tol * tol * sample.map_or(1e-2, |_| 1.0),
            good_pace: (30.0 * pass / step(n)).clamp(4.0, 30.0),
            sample,
            last: None,
            rough: None,
        }
    }

    /// Takes the Hessian on a sample of the terms, for the next steps. In the `first` epoch it
    /// moves x to that sample's minimiser. Returns the passes that this took, fewer than `passes`.
    pub fn head_start(
        &mut self,
        sum: &Linear<T>,
        x: &mut [T],
        (passes, first): (u64, bool),
        team: &Team,
        cancel: Cancel,
    ) -> Result<u64> {
        let Some(count) = self.sample.filter(|_| passes > 1) else {
            return Ok(0);
        };
        if !first {
            self.rough = Some(sum.with_sample(count, |sample| hessian(sample, x, team, cancel))?);
            return Ok(0);
        }
        let mut newton = Self {
            // Any more would be lost in the sample's own error.
            least_gain: 0.1 * places(sum).count() as f64 / count as f64,
            last: None,
            rough: None,
            ..*self
        };
        let (mut found, thinning) = (x.to_vec(), (sum.terms.len() / count) as u64);
        let sweep =
            |sum: &Linear<T>, x: &[T]| sum.sweep(x, 0, sum.head.typical_curvature(), team, cancel);
        let (before, (used, after)) = sum.with_sample(count, |sample| {
            let before = sweep(sample, x)?.0.objective;
            let budget = (passes - 1).min(3) * thinning;
            let outcome = newton.advance(sample, &mut found, budget, team, cancel)?;
            self.rough = Some(hessian(sample, &found, team, cancel)?);
            Result::Ok((before, outcome))
        })?;
        // A warm start may be better than a sample can tell, and a sample may be separable.
        if before - after > 20.0 * newton.least_gain * after.abs() {
            let (exact, gradient) = sweep(sum, &found)?;
            if exact.objective < before && !cancel.is_set() {
                x.copy_from_slice(&found);
                self.damping = newton.damping;
                self.last = Some(Point {
                    x: found,
                    exact,
                    gradient,
                });
            }
        }
        Ok(used.div_ceil(thinning))
    }

    /// What the full gradient at x showed, if that is where it stands.
    pub fn found_at(&self, x: &[T]) -> Option<Exact> {
        (self.last.as_ref()).and_then(|last| (last.x == x).then_some(last.exact))
    }

    pub(super) fn is_negligible(&self, gain: f64, objective: f64) -> bool {
        gain <= self.least_gain * objective.abs()
    }

    /// Improves x with at most `passes` passes. Returns the objective, and fewer passes only if
    /// nothing is left to gain.
    pub fn advance(
        &mut self,
        sum: &Linear<T>,
        x: &mut [T],
        passes: u64,
        team: &Team,
        cancel: Cancel,
    ) -> Result<(u64, f64)> {
        let sweep = |x: &[T]| sum.sweep(x, 0, sum.head.typical_curvature(), team, cancel);
        let hessian = |x: &[T]| hessian(sum, x, team, cancel);
        self.advance_with(sum, x, passes, cancel, (&sweep, &hessian))
    }

    /// The same for an objective of the shape of `sum`, known by what its `sweep` and its mean
    /// loss's `hessian` are at any point.
    pub fn advance_with(
        &mut self,
        sum: &Linear<T>,
        x: &mut [T],
        passes: u64,
        cancel: Cancel,
        (sweep, hessian): (At<T, Swept>, At<T, DMatrix<f64>>),
    ) -> Result<(u64, f64)> {
        let point = |x: Vec<T>| sweep(&x).map(|(exact, gradient)| Point { x, exact, gradient });
        let mut here = match self.last.take().filter(|last| last.x == x) {
            Some(last) => last,
            None => point(x.to_vec())?,
        };
        let (mut used, mut bends, mut last_promise) = (1, self.rough.take(), f64::INFINITY);
        // Whether the Hessian is not quite the one here.
        let (mut stale, mut finished) = (bends.is_some(), false);
        let quadratic = sum.head.loss == Loss::Squared;
        // The least damping that has not failed.
        let mut floor = LEAST_DAMPING;
        // The damping to go back to if a first try at the floor fails.
        let (mut has_dared, mut retreat) = (false, None);
        while used + u64::from(bends.is_none()) < passes && !cancel.is_set() {
            let hessian = match &bends {
                Some(bends) => bends,
                None => {
                    (used, stale, last_promise) = (used + 1, false, f64::INFINITY);
                    bends.insert(hessian(&here.x)?)
                }
            };
            let Some((weights, promised)) = expand(sum, &here, hessian).minimise(self.damping)
            else {
                self.damping *= 100.0;
                floor = self.damping;
                if self.damping.is_finite() {
                    continue;
                } else {
                    break;
                }
            };
            let objective = here.exact.objective;
            let small = self.is_negligible(promised.max(here.exact.norm.powi(2)), objective);
            if small || promised <= f64::EPSILON * objective.abs() {
                // Damping may hide what a flat direction has to give.
                finished = self.damping <= floor;
                if finished {
                    break;
                }
                self.damping = floor;
                continue;
            }
            // Progress so slow could pass for convergence, long before the damping has eased.
            let is_slow = promised <= self.least_gain.sqrt() * 10.0 * objective.abs();
            if is_slow && self.damping > floor && !has_dared {
                (has_dared, retreat, self.damping) = (true, Some(self.damping), floor);
                continue;
            }
            if stale && promised * self.good_pace > last_promise {
                bends = None;
                continue;
            }
            let mut trial = here.x.clone();
            (places(sum).zip(&weights)).for_each(|(at, &weight)| trial[at] = T::of(weight));
            let mut trial = point(trial)?;
            used += 1;
            // A straight objective gives twice the promise. Here it is flatter than any damping that
            // the Hessian's rounding allows, as between two uncentred timestamps.
            let bend = 2.0 - (objective - trial.exact.objective) / promised;
            if self.damping <= floor && bend < 0.25 && used < passes {
                let further = point(extend(&here.x, &trial.x, bend.max(1e-3).recip()))?;
                used += 1;
                if further.exact.objective < trial.exact.objective {
                    trial = further;
                }
            }
            // Where rounding hides the gain, the model is the better judge.
            let slack = 8.0 * T::epsilon().wide() * objective.abs();
            let gain = objective - trial.exact.objective + slack;
            let retreat = retreat.take();
            if gain > 0.0 && !cancel.is_set() {
                let easing = if gain > 0.5 * promised { 0.05 } else { 1.0 };
                self.damping = (self.damping * easing).max(floor);
                (here, last_promise) = (trial, promised);
                stale |= !quadratic;
            } else if let Some(damping) = retreat {
                self.damping = damping;
            } else if stale {
                bends = None;
            } else {
                // Rounding must have misled a step that promised so little.
                let is_noise = promised <= 1e-6 * objective.abs();
                self.damping = (self.damping * 8.0).min(1e30);
                floor = if is_noise { self.damping } else { floor };
            }
        }
        x.copy_from_slice(&here.x);
        let objective = here.exact.objective;
        self.last = (!cancel.is_set()).then_some(here);
        Ok((if finished { used } else { passes }, objective))
    }
}

/// The step `from` one point `to` another, so many `times` as long. No weight goes past zero,
/// where it may have a kink.
fn extend<T: Real>(from: &[T], to: &[T], times: f64) -> Vec<T> {
    let extended = |(&from, &to): (&T, &T)| match from + T::of(times) * (to - from) {
        further if further * to > T::zero() => further,
        _ => T::zero(),
    };
    from.iter().zip(to).map(extended).collect()
}

/// The terms whose Hessian can stand in for that of all, if they are far fewer.
pub(crate) fn sample_size<T: Real>(sum: &Linear<T>) -> Option<usize> {
    let (n, weights) = (sum.terms.len(), (sum.design.columns + 1) * sum.head.outputs);
    let count = (TERMS_PER_WEIGHT * weights).max(n / 32).max(2000);
    (6 * count <= n).then_some(count)
}

/// Where in x each of the model's variables lies: output by output, the columns and then the bias.
fn places<T: Real>(sum: &Linear<T>) -> impl Iterator<Item = usize> {
    let (sides, width) = (sum.design.columns + 1, sum.head.width());
    (0..sum.head.outputs).flat_map(move |k| (0..sides).map(move |j| j * width + k))
}

/// The objective's expansion at `point`, given the mean loss's `hessian`.
fn expand<T: Real>(sum: &Linear<T>, point: &Point<T>, hessian: &DMatrix<f64>) -> Quadratic {
    let (columns, penalty, mut hessian) = (sum.design.columns, &sum.penalty, hessian.clone());
    let (sides, size) = (columns + 1, hessian.nrows());
    let mut gradient = DVector::from_iterator(size, places(sum).map(|at| point.gradient[at]));
    let weights = DVector::from_iterator(size, places(sum).map(|at| point.x[at].wide()));
    let (mut scales, mut kinks) = (DVector::zeros(size), Vec::with_capacity(size));
    for p in 0..size {
        let (l2, l1, square, held) = match p % sides {
            j if j < columns => {
                let unit = penalty.units[j].wide();
                (
                    penalty.l2[0].wide() * unit * unit,
                    penalty.l1.wide() * unit,
                    sum.mean_square(j),
                    penalty.non_negative,
                )
            }
            _ => (penalty.tail[0].wide(), penalty.tail_l1.wide(), 1.0, false),
        };
        gradient[p] += l2 * weights[p];
        hessian[(p, p)] += l2;
        scales[p] = if square > 0.0 {
            sum.head.typical_curvature() * square
        } else {
            1.0
        };
        let frozen = p % sides == columns && sum.head.tail_freedom() == 0.0;
        kinks.push((!frozen).then_some((if held { f64::NEG_INFINITY } else { -l1 }, l1)));
    }
    Quadratic {
        weights,
        gradient,
        hessian,
        scales,
        kinks,
    }
}
