//! Limited-memory BFGS (Nocedal 1980) around any preconditioner, on some of the coordinates.

use std::collections::VecDeque;

use crate::kernel::{add_scaled, dot};

/// The steps that are remembered, unless they would take more than `MOST_NUMBERS`.
const MOST_STEPS: usize = 30;
const MOST_NUMBERS: usize = 1 << 27;

/// Recent steps, oldest first, each with the change in the gradient that it made.
#[derive(Default)]
pub(super) struct Memory(VecDeque<(Vec<f32>, Vec<f32>)>);

/// The part of a slope that the remembered steps explain.
pub(super) struct Explained<'a> {
    free: Option<&'a [bool]>,
    /// Newest first: a step, its change, their product, and its share of the slope.
    steps: Vec<(&'a [f32], &'a [f32], f64, f64)>,
}

fn confine(values: &mut [f32], free: Option<&[bool]>) {
    let pairs = values.iter_mut().zip(free.unwrap_or_default());
    pairs.for_each(|(value, &free)| *value = if free { *value } else { 0.0 });
}

impl Memory {
    pub fn remember(&mut self, step: Vec<f32>, change: Vec<f32>) {
        if self.0.len() >= (MOST_NUMBERS / (2 * step.len())).clamp(3, MOST_STEPS) {
            self.0.pop_front();
        }
        self.0.push_back((step, change));
    }

    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// Leaves in `slope` what is for the preconditioner to deal with.
    pub fn explain<'a>(&'a self, slope: &mut [f32], free: Option<&'a [bool]>) -> Explained<'a> {
        let (mut steps, mut confined) = (Vec::new(), vec![0.0; slope.len()]);
        for (step, change) in self.0.iter().rev() {
            confined.copy_from_slice(change);
            confine(&mut confined, free);
            let product = dot(step, &confined);
            // A step that lay mostly in other coordinates says little of these.
            if product.is_normal() && product > 0.1 * dot(step, change).abs() {
                let share = dot(step, slope) / product;
                add_scaled(slope, -share as f32, &confined);
                steps.push((&step[..], &change[..], product, share));
            }
        }
        Explained { free, steps }
    }
}

impl Explained<'_> {
    /// The factor on the inverse of this `diagonal` that suits the last step.
    pub fn scale(&self, diagonal: &[f32]) -> f64 {
        self.steps.first().map_or(1.0, |&(_, change, product, _)| {
            let mut scaled: Vec<f32> = change.iter().zip(diagonal).map(|(y, h)| y / h).collect();
            confine(&mut scaled, self.free);
            product / dot(&scaled, change)
        })
    }

    /// Turns the preconditioner's step into the whole one.
    pub fn complete(&self, direction: &mut [f32]) {
        confine(direction, self.free);
        for &(step, change, product, share) in self.steps.iter().rev() {
            add_scaled(
                direction,
                (-share - dot(change, direction) / product) as f32,
                step,
            );
            confine(direction, self.free);
        }
    }
}
