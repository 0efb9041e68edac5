//! How strong the dual engine's proximal term is, and how much momentum it has.
//!
//! The term is θ times each column's curvature. θ is as small as lets one pass solve a subproblem.

use super::Linear;
use crate::loss::DualStep;
use crate::real::Real;

/// The load up to which the penalty alone serves as μ: that is then faster than any proximal term.
const EASY_LOAD: f64 = 4.0;
/// Passes over which the iteration is judged: whether it needs the term, or can be bolder again.
const REVIEW: u32 = 30;

/// Sums over a pass that show how it went.
#[derive(Clone, Copy, Default)]
pub(super) struct Signs {
    /// Of the squared changes that the derivatives wanted. It grows when the method is unstable.
    residual: f64,
    /// Of the loss's curvature h, and of h times the *load* h·reach: the share of a row's own
    /// change that comes back to it. One pass solves the subproblem while that is below 1.
    curvature: f64,
    load: f64,
}

impl Signs {
    #[inline(always)]
    pub fn count(&mut self, weight: f64, reach: f64, step: &DualStep) {
        let h = weight * step.curvature;
        *self = self.merge(Self {
            residual: weight * step.residual,
            curvature: h,
            load: h * h * reach,
        });
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            residual: self.residual + other.residual,
            curvature: self.curvature + other.curvature,
            load: self.load + other.load,
        }
    }
}

pub(super) struct Steering {
    /// 0 while the penalty alone serves as μ, and there is no momentum.
    pub theta: f64,
    pub troubles: u32,
    /// Passes since the momentum was last dropped, and since the last review or trouble.
    run: u32,
    calm: u32,
    /// The residual's running mean, and its value at the last review.
    residual: f64,
    reviewed: f64,
    step: f64,
    /// The load to steer for when there is no trouble, and the θ that should give it.
    target_load: f64,
    usual_theta: f64,
    /// A few columns' worth, for when almost no weight is active.
    least_theta: f64,
}

impl Steering {
    /// `strengths` begin with H and λ for a column, or after the last for the intercept.
    pub fn new<T: Real>(sum: &Linear<T>, strengths: impl Fn(usize) -> [f64; 3]) -> Self {
        let (n, penalty, sides) = (sum.terms.len() as f64, &sum.penalty, sum.design.columns + 1);
        let stride = sides.div_ceil(8192) | 1;
        let sample: Vec<[f64; 3]> = (0..sides).step_by(stride).map(strengths).collect();
        // Each column adds Hⱼ/(nμⱼ) to the mean load. Under L1 few columns will be active.
        let load_at = |theta: f64, columns: usize| {
            let sample = sample[..columns.div_ceil(stride)].iter();
            let loads = sample.map(|[h, ridge, _]| h / ridge.max(theta * h).max(1e-200));
            loads.clone().sum::<f64>() / loads.len().max(1) as f64 * columns as f64 / n
        };
        let sharp = penalty.is_sharp();
        let active = if sharp {
            (n / 8.0 / sides as f64).min(1.0)
        } else {
            1.0
        };
        let target = if sharp { 0.45 } else { 0.7 };
        let mut theta = active * sides as f64 / n / target;
        for _ in 0..30 {
            theta *= (active * load_at(theta, sides) / target).max(0.5);
        }
        // Where columns outnumber rows, the rows hardly interfere whatever the load, so it is worth
        // a try there too.
        let wide = 4.0 * sides as f64 > n;
        let easy = theta > 0.1 && load_at(0.0, sum.design.columns) <= EASY_LOAD;
        let plain = penalty.l2[0] > T::zero() && (wide || easy);
        Self {
            theta: if plain { 0.0 } else { theta },
            troubles: 0,
            run: 0,
            calm: 0,
            residual: f64::INFINITY,
            reviewed: f64::INFINITY,
            step: 0.0,
            target_load: target,
            usual_theta: theta,
            least_theta: 4.0 / n,
        }
    }

    pub fn save(&self) -> [f64; 7] {
        let [run, calm, troubles] = [self.run, self.calm, self.troubles].map(f64::from);
        [
            self.theta,
            run,
            calm,
            self.residual,
            self.reviewed,
            troubles,
            self.step,
        ]
    }

    pub fn restore(&mut self, saved: [f64; 7]) {
        let [theta, run, calm, residual, reviewed, troubles, step] = saved;
        [self.run, self.calm, self.troubles] = [run, calm, troubles].map(|count| count as u32);
        [self.theta, self.residual, self.reviewed, self.step] = [theta, residual, reviewed, step];
    }

    /// Takes a shorter step than the last as word of trouble.
    pub fn heed(&mut self, step: f64) {
        if step < self.step {
            self.back_off();
        }
        self.step = step;
    }

    /// Drops the momentum, and eases the subproblems and the workers' crowding.
    fn back_off(&mut self) {
        (self.run, self.calm, self.residual) = (0, 0, f64::INFINITY);
        self.troubles = (self.troubles + 1).min(8);
    }

    /// For the crowds of so many `workers`. Momentum amplifies any overshoot.
    pub fn caution(&self, workers: usize) -> f64 {
        let usual = if self.theta > 0.0 {
            (workers - 1).max(1)
        } else {
            1
        };
        f64::from(1 << self.troubles) * usual as f64
    }

    /// Steers θ by how a pass went, and returns the momentum for the next.
    pub fn review(&mut self, signs: Signs, overshot: bool) -> f64 {
        if signs.residual > 2.0 * self.residual {
            self.back_off();
        }
        let load = signs.load / signs.curvature;
        self.residual = if self.residual.is_finite() {
            0.7 * self.residual + 0.3 * signs.residual
        } else {
            signs.residual
        };
        self.calm += 1;
        if self.calm >= REVIEW {
            // With the term, the residual would fall by about 1/√load in each pass.
            let expected = self.reviewed * (-f64::from(REVIEW) / load.sqrt()).exp();
            if self.theta == 0.0 && load > EASY_LOAD && self.residual > expected {
                (self.theta, self.residual) = (self.usual_theta, f64::INFINITY);
            }
            (self.calm, self.reviewed, self.troubles) =
                (0, self.residual, self.troubles.saturating_sub(1));
        }
        if self.theta == 0.0 {
            return 0.0;
        }
        if overshot {
            // The restart of O'Donoghue and Candès (2015).
            (self.run, self.residual) = (0, f64::INFINITY);
        }
        let excess = load / (self.target_load * 0.75f64.powi(self.troubles as i32));
        if excess.is_finite() && !(0.8..1.25).contains(&excess) {
            self.theta = (self.theta * excess.clamp(0.5, 2.0)).max(self.least_theta);
            self.residual = f64::INFINITY;
        }
        self.run += 1;
        f64::from(self.run - 1) / f64::from(self.run + 7)
    }
}
