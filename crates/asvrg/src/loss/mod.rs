//! Losses of one row's scores, shared by every model.

mod dual;

pub(crate) use dual::DualStep;

use crate::kernel::{reduce, vectorized};
use crate::named::named_enum;
use crate::real::{Machine, Real};

named_enum! {
    /// The loss of scores z against a target y, summed over the outputs.
    pub enum Loss ("loss") {
        /// ln(1 + eᶻ) − yz: two classes, or several labels at once. Predicts a probability.
        Logistic = "logistic",
        /// ln Σₖ exp(zₖ) − z_y: one of several classes. Predicts their probabilities.
        Softmax = "softmax",
        /// (z − y)²/2. Predicts z.
        Squared = "squared",
        /// eᶻ − yz + y·ln y − y, half the Poisson deviance. Predicts eᶻ.
        Poisson = "poisson",
        /// max(0, 1 − sz)² with s = ±1, each class against the rest. Predicts z, not a probability.
        SquaredHinge = "squared-hinge",
        /// (z − y)²/2 up to a distance δ, and linear beyond. Predicts z.
        Huber = "huber",
    }
}

/// What a model's predictions are. Outside this module, that is all that sets losses apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prediction {
    /// The probability of a label, or of the second of two classes.
    Probability,
    /// The probabilities of several classes.
    Distribution,
    /// A score that is positive for a label or class, and is not a probability.
    Margin,
    /// A real number.
    Value,
    /// A count or rate.
    Rate,
}

/// One row's target.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a, T> {
    Class(usize),
    Values(&'a [T]),
}

impl<T: Real> Target<'_, T> {
    /// The target of output `k`.
    #[inline(always)]
    fn get(&self, k: usize) -> T {
        match *self {
            Self::Class(class) => T::of(f64::from(class == k)),
            Self::Values(values) => values[k],
        }
    }
}

impl Loss {
    /// What a model that was trained with it predicts.
    pub fn prediction(self) -> Prediction {
        match self {
            Self::Logistic => Prediction::Probability,
            Self::Softmax => Prediction::Distribution,
            Self::SquaredHinge => Prediction::Margin,
            Self::Squared | Self::Huber => Prediction::Value,
            Self::Poisson => Prediction::Rate,
        }
    }

    /// Whether it has a width δ, and is written here in units of that.
    pub fn has_width(self) -> bool {
        self.prediction() == Prediction::Value && self != Self::Squared
    }

    /// Whether it flattens out as a score grows on the right side.
    pub(crate) fn saturates(self) -> bool {
        !matches!(self.prediction(), Prediction::Value | Prediction::Rate)
    }

    /// The second derivative by a score, roughly, and a bound on it if there is one.
    pub(crate) fn curvature(self) -> (f64, Option<f64>) {
        match self {
            Self::Logistic => (0.25, Some(0.25)),
            Self::Softmax => (0.25, Some(0.5)),
            Self::Squared | Self::Huber => (1.0, Some(1.0)),
            Self::SquaredHinge => (2.0, Some(2.0)),
            Self::Poisson => (1.0, None),
        }
    }

    /// Returns the loss, and replaces the scores by its derivatives times `factor`.
    #[inline(always)]
    pub(crate) fn differentiate<T: Real>(
        self,
        scores: &mut [T],
        target: Target<T>,
        factor: T,
    ) -> f64 {
        match target {
            Target::Class(class) if self == Self::Softmax => {
                let score = scores[class];
                let (largest, log_sum) = softmax(scores, factor);
                scores[class] -= factor;
                (largest - score + log_sum).wide()
            }
            _ => {
                let mut sum = 0.0;
                for (k, z) in scores.iter_mut().enumerate() {
                    let (loss, derivative) = self.of_one_score(*z, target.get(k));
                    sum += loss.wide();
                    *z = factor * derivative;
                }
                sum
            }
        }
    }

    #[inline(always)]
    fn of_one_score<T: Real>(self, z: T, y: T) -> (T, T) {
        match self {
            Self::Logistic | Self::Softmax => {
                let loss = z.max(T::zero()) - y * z + (-z.abs()).exponential().log_one_plus();
                (loss, logistic(z) - y)
            }
            Self::Squared => ((z - y) * (z - y) * T::of(0.5), z - y),
            Self::Poisson => {
                let rate = z.exponential();
                let fit = if y > T::zero() {
                    y * (y.ln() - z)
                } else {
                    T::zero()
                };
                (rate - y + fit, rate - y)
            }
            Self::SquaredHinge => {
                let sign = y + y - T::one();
                let shortfall = (T::one() - sign * z).max(T::zero());
                (shortfall * shortfall, T::of(-2.0) * sign * shortfall)
            }
            // In units of δ.
            Self::Huber => {
                let slope = (z - y).max(-T::one()).min(T::one());
                (slope * (z - y - T::of(0.5) * slope), slope)
            }
        }
    }

    /// Whether the derivative by one score depends on the others.
    pub(crate) fn couples_outputs(self) -> bool {
        self == Self::Softmax
    }

    /// The second derivative by scores `k` and `l`, given the first derivatives.
    pub(crate) fn second_derivative<T: Real>(
        self,
        target: Target<T>,
        (k, l): (usize, usize),
        slope: impl Fn(usize) -> f64,
    ) -> f64 {
        let mean = |k| target.get(k).wide() + slope(k);
        match self {
            Self::Softmax if k != l => -mean(k) * mean(l),
            _ if k != l => 0.0,
            Self::Logistic | Self::Softmax => slope(k).abs() * (1.0 - slope(k).abs()).max(0.0),
            Self::Squared => 1.0,
            Self::Poisson => mean(k).max(0.0),
            Self::SquaredHinge => 2.0 * f64::from(slope(k) != 0.0),
            Self::Huber => f64::from(slope(k).abs() < 1.0 - 1e-12),
        }
    }

    /// Turns rows of so many `outputs` from scores into predictions.
    pub(crate) fn predict(self, scores: &mut [f64], outputs: usize) {
        vectorized(
            #[inline(always)]
            || match self.prediction() {
                Prediction::Probability => scores.iter_mut().for_each(|z| *z = logistic(*z)),
                Prediction::Distribution => {
                    for row in scores.chunks_exact_mut(outputs) {
                        softmax(row, 1.0);
                    }
                }
                Prediction::Margin | Prediction::Value => {}
                Prediction::Rate => scores.iter_mut().for_each(|z| *z = z.exponential()),
            },
        );
    }
}

/// 1/(1 + e⁻ᶻ).
#[inline(always)]
pub(crate) fn logistic<T: Real>(z: T) -> T {
    let small = (-z.abs()).exponential();
    (if z >= T::zero() { T::one() } else { small }) / (T::one() + small)
}

/// Replaces the scores by their probabilities times `factor`. Returns the largest score m and
/// ln Σ exp(z − m).
#[inline(always)]
fn softmax<T: Real>(scores: &mut [T], factor: T) -> (T, T) {
    let largest = reduce(scores, T::neg_infinity(), |m, z| if z > m { z } else { m });
    scores
        .iter_mut()
        .for_each(|z| *z = (*z - largest).exponential());
    let sum = reduce(scores, T::zero(), |sum, z| sum + z);
    let scale = factor / sum;
    scores.iter_mut().for_each(|z| *z *= scale);
    (largest, sum.ln())
}
