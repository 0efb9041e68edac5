//! One row's exact step in dual coordinate ascent.
//!
//! The row has a stored derivative α, and changing it by Δ moves its own scores by −reach·Δ. The
//! step solves α + Δ = ℓ′(z − reach·Δ).

use super::{Loss, Target};
use crate::real::Real;

/// Beyond this, a rate is so wrong that its size no longer matters to the step.
const HIGHEST_LOG_RATE: f64 = 30.0;

pub(crate) struct DualStep {
    /// ℓ(z).
    pub loss: f64,
    /// ‖ℓ′(z) − α‖².
    pub residual: f64,
    /// ℓ″ along the step.
    pub curvature: f64,
}

impl Loss {
    /// Writes Δ to `change`. `scores` is z, and `slopes` is α.
    #[inline(never)]
    pub(crate) fn dual_step<T: Real>(
        self,
        scores: &mut [T],
        target: Target<T>,
        slopes: &[T],
        reach: T,
        change: &mut [T],
    ) -> DualStep {
        match scores.len() {
            // With the lengths known, no loop remains.
            1 => self.solve(
                &mut scores[..1],
                target,
                &slopes[..1],
                reach,
                &mut change[..1],
            ),
            _ => self.solve(scores, target, slopes, reach, change),
        }
    }

    #[inline(always)]
    fn solve<T: Real>(
        self,
        scores: &mut [T],
        target: Target<T>,
        slopes: &[T],
        reach: T,
        change: &mut [T],
    ) -> DualStep {
        let (zero, one, half) = (T::zero(), T::one(), T::of(0.5));
        if self == Self::Poisson {
            scores
                .iter_mut()
                .for_each(|z| *z = z.min(T::of(HIGHEST_LOG_RATE)));
        }
        change.copy_from_slice(scores);
        let loss = self.differentiate(change, target, one);
        // Along r = ℓ′(z) − α: Σr², and the sums that give the curvature halfway.
        let (mut residual, mut bend, mut drift) = (zero, zero, zero);
        for (k, ((change, &alpha), &z)) in change.iter_mut().zip(slopes).zip(&*scores).enumerate() {
            let (y, r) = (target.get(k), *change - alpha);
            let mean = y + alpha + half * r;
            let (curvature, new) = match self {
                Self::Logistic => (mean * (one - mean), r),
                Self::Softmax => (mean, r),
                Self::Squared => (one, r / (one + reach)),
                Self::Huber => {
                    let slope = (z - y + reach * alpha) / (one + reach);
                    (
                        T::of(f64::from(slope.abs() < one)),
                        slope.max(-one).min(one) - alpha,
                    )
                }
                Self::SquaredHinge => {
                    let sign = y + y - one;
                    let shortfall = ((one - sign * (z + reach * alpha)) / (half + reach)).max(zero);
                    (
                        T::of(2.0 * f64::from(shortfall > zero)),
                        -sign * shortfall - alpha,
                    )
                }
                // With no closed form, a Newton step from the curvature halfway.
                _ => {
                    let halfway = |_| (alpha + half * r).wide();
                    (T::of(self.second_derivative(target, (k, k), halfway)), r)
                }
            };
            (residual, bend, drift) =
                (residual + r * r, bend + curvature * r * r, drift + mean * r);
            *change = new;
        }
        let bend = if self == Self::Softmax {
            bend - drift * drift
        } else {
            bend
        };
        let curvature = if residual > zero {
            (bend / residual).max(zero)
        } else {
            zero
        };
        if !matches!(self, Self::Squared | Self::Huber | Self::SquaredHinge) {
            let mut share = (one + reach * curvature).recip();
            // The curvature halfway overstates that of a short step from a confident score.
            if share < T::of(0.1) {
                share = self.lengthen(scores, target, slopes, reach, change, share);
            }
            change.iter_mut().for_each(|r| *r *= share);
        }
        DualStep {
            loss,
            residual: residual.wide(),
            curvature: curvature.wide(),
        }
    }

    /// Doubles the share of the step `r` for as long as it falls short.
    fn lengthen<T: Real>(
        self,
        scores: &[T],
        target: Target<T>,
        slopes: &[T],
        reach: T,
        r: &[T],
        mut share: T,
    ) -> T {
        let mut moved = scores.to_vec();
        for _ in 0..8 {
            let trial = share + share;
            moved
                .iter_mut()
                .zip(scores)
                .zip(r)
                .for_each(|((moved, &z), &r)| *moved = z - reach * trial * r);
            self.differentiate(&mut moved, target, T::one());
            let wanted: T = moved
                .iter()
                .zip(slopes)
                .zip(r)
                .map(|((&slope, &alpha), &r)| r * (slope - alpha - trial * r))
                .sum();
            if !(trial < T::one() && wanted >= T::zero()) {
                break;
            }
            share = trial;
        }
        share
    }
}
