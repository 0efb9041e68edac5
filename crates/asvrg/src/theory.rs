//! The guarantees of Fang and Lin (2017) for ASVRG on a sum of n terms that are each L-smooth.
//!
//! The formulas are reconstructed from the proofs in the paper's supplement. Their steps are
//! guarantees, thousands of times shorter than practical ones, and a ReLU network has no L at all.
//!
//! ```
//! use asvrg::theory::{Assumptions, Theorem};
//!
//! let guarantee = Assumptions::new(60_000, 20, 1.0).guarantee()?;
//! assert_eq!((guarantee.theorem, guarantee.epoch_length), (Theorem::One, 60_000));
//! assert!((guarantee.step - 1.7462e-5).abs() < 1e-9);
//! # Ok::<(), asvrg::Error>(())
//! ```

use std::f64::consts::{E, SQRT_2};

use serde::Serialize;

use crate::Result;
use crate::error::require;
use crate::named::named_enum;

/// The largest μ that the theorems allow, 1/(8e(e − 1)).
pub const MAX_MU: f64 = 1.0 / (8.0 * E * (E - 1.0));

named_enum! {
    /// Which result a [`Guarantee`] comes from.
    pub enum Theorem ("theorem") {
        /// For τ ≤ n^(α/2), where the delay costs nothing.
        One = "1",
        /// For τ ≤ m, at the cost of a factor τ^β.
        Two = "2",
    }
}

impl Theorem {
    /// What it asks of the delay.
    pub fn condition(self) -> &'static str {
        match self {
            Self::One => "τ ≤ n^(α/2)",
            Self::Two => "τ ≤ m",
        }
    }
}

/// A problem, and the theorems' free constants.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Assumptions {
    /// The number of terms, n.
    pub samples: u64,
    /// The longest delay, τ. The formulas take 0 as 1.
    pub delay: u64,
    /// The Lipschitz constant L of every term's gradient.
    pub lipschitz: f64,
    /// α, in (0, 1].
    pub alpha: f64,
    /// β, in (0, 1]. Only Theorem 2 uses it.
    pub beta: f64,
    /// μ, in (0, [`MAX_MU`]].
    pub mu: f64,
}

/// A step and an epoch length, and what they guarantee.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Guarantee {
    /// Where it comes from.
    pub theorem: Theorem,
    /// γ.
    pub step: f64,
    /// m, in updates.
    pub epoch_length: u64,
    /// L·n^α/ν, times τ^β for Theorem 2, with ν = μ/3: the constant of [`bound`](Self::bound).
    pub rate: f64,
}

impl Assumptions {
    /// With α = 2/3 and β = 1/3, which make m = n, and the largest μ.
    pub fn new(samples: u64, delay: u64, lipschitz: f64) -> Self {
        Self {
            samples,
            delay,
            lipschitz,
            alpha: 2.0 / 3.0,
            beta: 1.0 / 3.0,
            mu: MAX_MU,
        }
    }

    /// Theorem 1 if its condition on τ holds, and otherwise Theorem 2.
    pub fn guarantee(&self) -> Result<Guarantee> {
        self.by(Theorem::One).or_else(|_| self.by(Theorem::Two))
    }

    /// What `theorem` gives, or the condition that is violated.
    pub fn by(&self, theorem: Theorem) -> Result<Guarantee> {
        self.validate()?;
        let Self {
            alpha,
            beta,
            mu,
            lipschitz,
            ..
        } = *self;
        let (n, tau) = (self.samples as f64, self.tau());
        let (slowdown, stretch) = match theorem {
            Theorem::One => (1.0, 1.0),
            Theorem::Two => (tau.powf(beta), tau.powf((3.0 * beta - 1.0) / 2.0)),
        };
        let epoch_length = floor(n.powf(1.5 * alpha) * stretch);
        // Only a β below 1/3 can shrink the epoch to nothing.
        let expected = "large enough for an epoch of one update, at this α and delay";
        require(epoch_length >= 1.0, "β", expected, beta)?;
        let longest = match theorem {
            Theorem::One => floor(n.powf(alpha / 2.0)),
            Theorem::Two => epoch_length,
        };
        let condition = theorem.condition();
        let expected = format!("at most {longest} (Theorem {theorem} needs {condition})");
        require(tau <= longest, "delay", &expected, self.delay)?;
        let stiffness = lipschitz * n.powf(alpha) * slowdown;
        require(
            epoch_length < u64::MAX as f64,
            "epoch length",
            "below 2⁶⁴",
            format_args!("{epoch_length:e}"),
        )?;
        Ok(Guarantee {
            theorem,
            step: representable("step", mu / stiffness)?,
            epoch_length: epoch_length as u64,
            rate: representable("bound", stiffness / (mu / 3.0))?,
        })
    }

    /// Lemma 1: the longest step at which, with Bₖ = E[‖∇f(xₖ)‖² + L²‖xₖ − x̃‖²], both
    /// Bₖ₋₁ ≤ ρ₁Bₖ and E‖v‖² ≤ ρ₂Bₖ hold. By default ρ₁ = e^(2/τ) and ρ₂ = 2, as in the theorems.
    pub fn lemma_step(&self, rho_1: Option<f64>, rho_2: Option<f64>) -> Result<f64> {
        self.validate()?;
        for (name, rho) in [("ρ₁", rho_1), ("ρ₂", rho_2)] {
            if let Some(rho) = rho {
                require(rho.is_finite() && rho > 1.0, name, "above 1", rho)?;
            }
        }
        // In logarithms, because ρ₁ is very near 1 for a long delay.
        let log_rho_1 = rho_1.map_or(2.0 / self.tau(), f64::ln);
        let (rho_1, rho_2) = (log_rho_1.exp(), rho_2.unwrap_or(2.0));
        let series = (log_rho_1 * self.tau() / 2.0).exp_m1() / (log_rho_1 / 2.0).exp_m1();
        let expected = "nearer to 1 at this delay, or no step is short enough";
        require(series.is_finite(), "ρ₁", expected, rho_1)?;
        let first = log_rho_1.exp_m1() / (2.0 * SQRT_2 * rho_1 * rho_2.sqrt());
        let second = (rho_2 - 1.0) / (2.0 * (2.0 * rho_1).sqrt() * rho_2.powf(1.5) * series);
        representable("step", first.min(second) / self.lipschitz)
    }

    fn tau(&self) -> f64 {
        self.delay.max(1) as f64
    }

    fn validate(&self) -> Result<()> {
        require(self.samples > 0, "samples", "1 or more", self.samples)?;
        positive("Lipschitz constant", self.lipschitz)?;
        for (name, exponent) in [("α", self.alpha), ("β", self.beta)] {
            require(
                exponent > 0.0 && exponent <= 1.0,
                name,
                "in (0, 1]",
                exponent,
            )?;
        }
        // The margin admits the limit as it is usually printed, 0.0267622.
        let allowed = self.mu > 0.0 && self.mu <= MAX_MU * (1.0 + 2e-6);
        require(
            allowed,
            "μ",
            &format!("in (0, 1/(8e(e − 1))] = (0, {MAX_MU:.7}]"),
            self.mu,
        )
    }
}

impl Guarantee {
    /// The most that the mean of E‖∇f(xₖ)‖² over `updates` updates can be, from a start that lies
    /// `gap` = f(x₀) − f* above the minimum.
    pub fn bound(&self, gap: f64, updates: u64) -> Result<f64> {
        positive("gap", gap)?;
        require(updates > 0, "updates", "1 or more", updates)?;
        representable("bound", self.rate * gap / updates as f64)
    }

    /// Theorem 3: the updates after which the mean squared gradient norm exceeds `epsilon` with
    /// probability at most `eta`.
    pub fn updates_needed(&self, gap: f64, epsilon: f64, eta: f64) -> Result<f64> {
        positive("gap", gap)?;
        positive("ε", epsilon)?;
        require(eta > 0.0 && eta < 1.0, "η", "in (0, 1)", eta)?;
        representable("update count", (self.rate * gap / (epsilon * eta)).ceil())
    }
}

fn positive(name: &'static str, value: f64) -> Result<()> {
    require(
        value.is_finite() && value > 0.0,
        name,
        "a positive number",
        value,
    )
}

/// Refuses a result that extreme arguments have driven to 0 or infinity.
fn representable(name: &'static str, value: f64) -> Result<f64> {
    let expected = "within the range of floating point";
    require(value.is_normal(), name, expected, format_args!("{value:e}"))?;
    Ok(value)
}

/// ⌊value⌋, for a power that should be whole but may have been rounded down, such as 1000^(1/3).
fn floor(value: f64) -> f64 {
    if (value - value.round()).abs() <= 1e-14 * value {
        value.round()
    } else {
        value.floor()
    }
}
