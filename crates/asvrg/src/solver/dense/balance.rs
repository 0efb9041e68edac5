//! Steps that follow the size of the gradient, layer by layer.
//!
//! In a stochastic epoch each layer's direction is divided by the running root mean square of its
//! length in the preconditioner's metric. That tames an outlying batch, and it lets a network's
//! layers learn at one pace and keep it as their gradients shrink. The mean is slow, so a rare
//! large gradient keeps its weight.

use std::ops::Range;

use crate::kernel::{dot, vectorized};
use crate::real::Real;
use crate::solver::Setup;
use crate::solver::curvature::Curvature;

/// The most by which a layer's step may exceed the one from the curvature.
const MOST_GAIN: f64 = 100.0;

/// The first layer starts smallest and has the most to learn.
const FIRST_PACE: f64 = 2.0;
/// In units of a standardised loss.
const BUDGET: f64 = 0.25;

/// The part that lasts from epoch to epoch.
pub(super) struct Balance {
    layers: Vec<Range<usize>>,
    /// The last layer's pace.
    pub last_pace: f64,
    most_gain: f64,
    /// The energy gᵀMg of a layer whose step is left as it is.
    reference: f64,
    /// Each layer's mean energy, or 0 before the first update.
    energies: Vec<f64>,
    updates: u64,
}

impl Balance {
    /// Without `layers` the whole vector is one, whose step can only shrink.
    pub fn new(mut layers: Vec<Range<usize>>, dimension: usize) -> Self {
        let most_gain = if layers.is_empty() { 1.0 } else { MOST_GAIN };
        if layers.is_empty() {
            layers.push(0..dimension);
        }
        Self {
            energies: vec![0.0; layers.len()],
            layers,
            last_pace: 1.0,
            most_gain,
            reference: 0.0,
            updates: 0,
        }
    }

    pub fn calibrate(&mut self, curvature: &Curvature, setup: &Setup) {
        self.reference = match self.most_gain > 1.0 {
            // A layer then moves by √(γ·BUDGET) in the metric M⁻¹, so what the curvature takes back
            // of one update is a set amount of loss, which crowded workers must share.
            true => BUDGET / setup.crowding / curvature.stable_step(setup.workers),
            false => curvature.energy,
        };
    }

    pub fn save(&self) -> Vec<f64> {
        [&[self.reference, self.updates as f64], &self.energies[..]].concat()
    }

    /// Takes its part from the front of `saved`.
    pub fn restore(&mut self, saved: &mut &[f64]) -> Option<()> {
        (self.reference, self.updates) =
            (*saved.split_off_first()?, *saved.split_off_first()? as u64);
        self.energies = saved.split_off(..self.layers.len())?.to_vec();
        Some(())
    }

    /// A copy of the running means for one thread to carry on.
    pub fn energies(&self) -> Vec<f64> {
        self.energies.clone()
    }

    /// Takes the threads' running means back, unless they blew up.
    pub fn gather(&mut self, threads: &[Vec<f64>], updates: u64) {
        self.updates += updates;
        for (l, energy) in self.energies.iter_mut().enumerate() {
            let mean =
                threads.iter().map(|energies| energies[l]).sum::<f64>() / threads.len() as f64;
            *energy = if mean <= 1e4 * self.reference {
                mean
            } else {
                *energy
            };
        }
    }

    /// Rescales `direction` = M·`gradient` for the epoch's `update`-th update.
    pub fn apply<T: Real>(
        &self,
        energies: &mut [f64],
        update: u64,
        gradient: &[T],
        direction: &mut [T],
    ) {
        // Quick at first, while the gradients change quickly.
        let rate = (1.0 / (1.0 + (self.updates + update) as f64 / 8.0)).max(0.02);
        vectorized(
            #[inline(always)]
            || {
                for (l, (layer, mean)) in self.layers.iter().zip(energies).enumerate() {
                    let direction = &mut direction[layer.clone()];
                    let energy = dot(&gradient[layer.clone()], direction).abs();
                    *mean += if *mean > 0.0 {
                        rate * (energy - *mean)
                    } else {
                        energy
                    };
                    let pace = match l {
                        0 => FIRST_PACE,
                        _ if l + 1 == self.layers.len() => self.last_pace,
                        _ => 1.0,
                    };
                    let gain = T::of((pace * (self.reference / *mean).sqrt()).min(self.most_gain));
                    direction.iter_mut().for_each(|v| *v *= gain);
                }
            },
        );
    }
}
