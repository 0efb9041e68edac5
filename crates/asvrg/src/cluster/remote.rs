//! A linear model's objective, gradient and Hessian, summed over the shards.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::driver::Link;
use super::message::{Sums, Task};
use super::shard::Prepared;
use crate::parallel::Team;
use crate::solver::sparse::{Head, Linear, SparseSum, hessian, sample_size};
use crate::solver::{Cancel, Exact};
use crate::{Loss, Result};

/// The passes after which Hessians are exact, in case a sample misses what matters.
const ROUGH_PASSES: f64 = 8.0;

/// A shard's answer to [`Task::Sweep`]. A `rough` Hessian may be that of a sample.
pub(crate) fn sweep(
    shard: &Prepared,
    sum: Linear<f64>,
    x: &[f64],
    (with_hessian, rough): (bool, bool),
) -> Result<Sums> {
    let (team, n) = (shard.team(sum.terms.len())?, sum.terms.len() as f64);
    let usage = shard.usage(sum.terms, &team)?;
    let sum = SparseSum {
        usage: &usage,
        ..sum
    };
    let (loss, gradient) = sum.mean_gradient(x, 0, &team, Cancel::default())?;
    let mut triangle = Vec::new();
    if with_hessian {
        let of = |sum: &Linear<f64>| hessian(sum, x, &team, Cancel::default());
        let hessian = match sample_size(&sum).filter(|_| rough) {
            Some(count) => sum.with_sample(count, of)?,
            None => of(&sum)?,
        };
        for (p, column) in hessian.column_iter().enumerate() {
            triangle.extend(column.iter().skip(p).map(|h| n * h));
        }
    }
    Ok(Sums {
        terms: n,
        loss: n * loss,
        gradient: gradient.iter().map(|g| n * g).collect(),
        hessian: triangle,
        ..Sums::default()
    })
}

/// What a sweep found.
pub(super) struct Point {
    pub x: Vec<f64>,
    pub loss: f64,
    pub objective: f64,
    /// Of the mean loss alone.
    pub gradient: Vec<f64>,
    /// Its lower triangle, if that was asked for.
    pub hessian: Vec<f64>,
}

/// The objective over all shards.
pub(super) struct Remote<'a, 't> {
    pub link: &'a Link<'a, 't>,
    /// It has the size and the usage of all shards, but not their rows.
    pub sum: &'a Linear<'a, f64>,
    pub last: RefCell<Option<Rc<Point>>>,
    /// The passes made so far.
    pub passes: Cell<f64>,
}

impl Remote<'_, '_> {
    pub fn at(&self, x: &[f64], hessian: bool) -> Result<Rc<Point>> {
        let is_known = |point: &Rc<Point>| point.x == x && !(hessian && point.hessian.is_empty());
        if let Some(point) = self.last.borrow().clone().filter(is_known) {
            return Ok(point);
        }
        let sums = self.link.demand(Task::Sweep {
            x: x.to_vec(),
            hessian,
            // A quadratic is settled by one exact Hessian.
            rough: self.passes.get() < ROUGH_PASSES && self.sum.head.loss != Loss::Squared,
        })?;
        self.passes.update(|passes| passes + 1.0);
        let mean = |values: Vec<f64>| values.into_iter().map(|v| v / sums.terms).collect();
        let point = Rc::new(Point {
            x: x.to_vec(),
            loss: sums.loss / sums.terms,
            objective: sums.loss / sums.terms + self.sum.penalty.value(x),
            gradient: mean(sums.gradient),
            hessian: mean(sums.hessian),
        });
        self.last.replace(Some(point.clone()));
        Ok(point)
    }

    pub fn assess(&self, point: &Point, team: &Team) -> Result<Exact> {
        let curvature = self.sum.head.typical_curvature();
        self.sum
            .assess(&point.x, point.loss, &point.gradient, curvature, team)
    }
}
