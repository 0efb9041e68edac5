//! The engine for linear models on shards.
//!
//! An iteration takes two rounds. In the first, each shard runs a variance-reduced epoch against
//! the full gradient. Their combined change would solve the problem if the shards were alike, and
//! otherwise serves as the preconditioner of a quasi-Newton step, which under L1 stays within one
//! orthant (Andrew and Gao 2007). The second sums the gradient at the new point, and the step is
//! shortened if the objective rose. Where there are few weights, the shards sum their Hessians
//! instead and [`Newton`] takes the steps.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use nalgebra::DMatrix;

use super::driver::Link;
use super::message::{Leg, Task, Window, misfit};
use super::quasi_newton::Memory;
use super::remote::{Point, Remote};
use super::sparse::{combine, divide};
use crate::Result;
use crate::kernel::dot;
use crate::parallel::Team;
use crate::random::{Key, Stream};
use crate::solver::sparse::{Head, Linear, MOST_WEIGHTS, Newton, Pace, cost_per_term};
use crate::solver::{Cancel, Curvature, Engine, Epoch, Exact, Landscape, Place, Setup, Tally};

/// Multiplications on one shard that take no longer than a round does anyway.
const TRIFLE: f64 = 3e7;
/// The most points that one search tries.
const MOST_TRIALS: usize = 12;

/// For the shards' epochs, whose step falls to zero so that they end with little noise.
pub(crate) const PACE: Pace = Pace {
    settled: 10.0,
    tail: 1.0,
    boldness: 1.0,
    rise: 0.01,
};

/// What the penalty and the column make of one entry of x.
struct Entry {
    ridge: f64,
    /// The penalty's slope on leaving zero upwards, if it has a kink there.
    kink: Option<f64>,
}

pub(crate) struct ConvexEngine<'a, 't> {
    remote: Remote<'a, 't>,
    setup: &'a Setup,
    team: &'a Team,
    cancel: Cancel<'a>,
    entries: Vec<Entry>,
    /// Each entry's typical curvature.
    diagonal: Vec<f32>,
    memory: Memory,
    /// The shards' step, relative to the stable one, and the factor on their combined change.
    step: f64,
    scale: f64,
    /// The share of its terms that a shard visits in an epoch.
    share: f64,
    iterations: u64,
    /// The passes that the loop has been told of.
    counted: f64,
    newton: Newton<f64>,
    /// The iteration from which Newton's method takes the steps.
    newton_from: f64,
}

impl<'a, 't> ConvexEngine<'a, 't> {
    pub fn new(
        link: &'a Link<'a, 't>,
        sum: &'a Linear<'a, f64>,
        setup: &'a Setup,
        team: &'a Team,
        cancel: Cancel<'a>,
    ) -> Self {
        let (penalty, typical) = (&sum.penalty, sum.head.typical_curvature());
        let table = penalty.units.iter().enumerate().flat_map(|(j, &unit)| {
            penalty.l2.iter().map(move |l2| {
                let kink = penalty.is_sharp().then_some(penalty.l1 * unit);
                (
                    Entry {
                        ridge: l2 * unit * unit,
                        kink,
                    },
                    sum.mean_square(j),
                )
            })
        });
        let tail = penalty.tail.iter().map(|&ridge| {
            let kink = (penalty.tail_l1 > 0.0).then_some(penalty.tail_l1);
            (Entry { ridge, kink }, 1.0)
        });
        let (entries, diagonal) = (table.chain(tail))
            .map(|(entry, square)| {
                let curvature = (typical * square + entry.ridge).max(1e-30) as f32;
                (entry, curvature)
            })
            .unzip();

        // In multiplications on one shard. Sending a number costs about as much as 50.
        let ((columns, row_len), outputs) = (sum.shape(), sum.head.outputs as f64);
        let (weights, in_row) = ((columns + 1) as f64 * outputs, (row_len + 1.0) * outputs);
        let terms = setup.terms as f64 / link.shards as f64;
        let step = terms * cost_per_term(sum).0 + 25.0 * weights.powi(2) + weights.powi(3) / 8.0;
        let pass = TRIFLE + terms * (100.0 + in_row);
        let newton_from = match step <= 1.5 * pass {
            _ if weights > MOST_WEIGHTS as f64 => f64::INFINITY,
            true => 0.0,
            false => (step / pass).max(6.0),
        };
        // Enough for each shard to meet the rarest column some 200 times for each weight.
        let rarest = sum
            .usage
            .iter()
            .map(|usage| usage.count)
            .filter(|&count| count > 0)
            .min();
        let enough =
            200.0 * weights.max(50.0) * link.shards as f64 / f64::from(rarest.unwrap_or(1));
        Self {
            remote: Remote {
                link,
                sum,
                last: RefCell::default(),
                passes: Cell::default(),
            },
            setup,
            team,
            cancel,
            entries,
            diagonal,
            memory: Memory::default(),
            step: 1.0,
            scale: 1.0,
            // With more columns than rows, no shard's rows say much of how its columns interact.
            share: if columns > setup.terms {
                0.0
            } else {
                enough.min(1.0)
            },
            counted: 0.0,
            iterations: 0,
            newton: Newton::new(sum, setup),
            newton_from,
        }
    }

    fn is_newton(&self) -> bool {
        self.iterations as f64 >= self.newton_from
    }

    fn here(&self, x: &[f64]) -> Result<Rc<Point>> {
        self.remote.at(x, self.newton_from == 0.0)
    }

    /// Returns whether nothing is left to gain.
    fn newton_steps(&mut self, x: &mut [f64], passes_left: u64) -> Result<bool> {
        let (remote, sum, team) = (&self.remote, self.remote.sum, self.team);
        // A cheap Hessian comes with every sweep, which makes a step one round.
        let is_cheap = self.newton_from == 0.0;
        let sweep = |x: &[f64]| {
            let point = remote.at(x, is_cheap)?;
            Ok((remote.assess(&point, team)?, point.gradient.clone()))
        };
        let hessian = |x: &[f64]| {
            let (point, size) = (
                remote.at(x, true)?,
                (sum.design.columns + 1) * sum.head.outputs,
            );
            let (mut hessian, mut triangle) = (DMatrix::zeros(size, size), &point.hessian[..]);
            for (p, column) in hessian.as_mut_slice().chunks_exact_mut(size).enumerate() {
                column[p..].copy_from_slice(triangle.split_off(..size - p).ok_or_else(misfit)?);
            }
            hessian.fill_upper_triangle_with_lower_triangle();
            Ok(hessian)
        };
        // Its first pass is the sweep at x, which is known.
        let passes = if is_cheap { 3 } else { 1 + passes_left.min(6) };
        let (used, _) =
            self.newton
                .advance_with(sum, x, passes, self.cancel, (&sweep, &hessian))?;
        Ok(used < passes)
    }

    /// The least subgradient.
    fn slopes(&self, point: &Point) -> Vec<f32> {
        let sum = self.remote.sum;
        let (penalty, width, (table, _)) = (&sum.penalty, sum.head.width(), sum.lens());
        let entries = point.x.iter().zip(&point.gradient).enumerate();
        let slopes = entries.map(|(i, (&w, &g))| match i.checked_sub(table) {
            None => penalty.least_slope(i / width, i % width, w, g),
            Some(entry) => penalty.least_tail_slope(entry, w, g),
        });
        slopes.map(|slope| slope as f32).collect()
    }

    /// The shards' combined change, from epochs that each begin with this least subgradient.
    fn epochs(
        &self,
        point: &Point,
        (slopes, wanted): (&[f32], &[f32]),
        step: f64,
    ) -> Result<Option<(Vec<f32>, Tally)>> {
        let (sum, setup) = (self.remote.sum, self.setup);
        let gradient = point.gradient.iter().zip(slopes).zip(wanted);
        let gradient =
            gradient.map(|((g, &slope), &wanted)| (g + f64::from(wanted - slope)) as f32);
        let frequencies =
            (sum.usage.iter()).map(|usage| usage.count.max(1) as f32 / setup.terms as f32);
        let leg = Leg {
            window: Window {
                key: setup.key.stream(Stream::Sampling).child(self.iterations),
                from: 0.0,
                to: self.share,
            },
            step: step * self.step,
            step_is_given: false,
            cycle: Some((0.0, 1.0)),
            batch: (32.0 / sum.shape().1).clamp(1.0, 4.0) as usize,
            most_threads: setup.threads,
            repeatable: setup.options.seed.is_some(),
            gradient: divide(gradient.collect(), sum.head.width(), frequencies, 1.0),
            state: Vec::new(),
        };
        let x = point.x.iter().map(|&w| w as f32).collect();
        let sums = self.remote.link.ask(Task::Train { x, leg })?;
        self.remote.passes.update(|passes| passes + self.share);
        Ok(sums.map(|sums| {
            let tally = sums.tally;
            (combine(sums, sum.head), tally)
        }))
    }

    /// `length` along `direction`, stopping each entry at its kink.
    fn moved(&self, point: &Point, slopes: &[f32], direction: &[f32], length: f64) -> Vec<f64> {
        let entries = self
            .entries
            .iter()
            .zip(&point.x)
            .zip(slopes)
            .zip(direction)
            .zip(&self.diagonal);
        entries
            .map(|((((entry, &w), &slope), &change), &curvature)| {
                let (new, slope) = (w + length * f64::from(change), f64::from(slope));
                let side = if w == 0.0 { -slope } else { w };
                // A weight that its own step would take to zero goes there at once.
                let is_spent = w * (w - length.min(1.0) * slope / f64::from(curvature)) < 0.0;
                match entry.kink {
                    Some(_) if new * side <= 0.0 || is_spent => 0.0,
                    _ => new,
                }
            })
            .collect()
    }

    fn quasi_newton_step(
        &mut self,
        x: &mut [f64],
        (step, passes_left): (f64, f64),
    ) -> Result<Tally> {
        let point = self.here(x)?;
        let slopes = self.slopes(&point);
        let free: Option<Vec<bool>> =
            self.entries
                .iter()
                .any(|entry| entry.kink.is_some())
                .then(|| {
                    (x.iter().zip(&slopes))
                        .map(|(&w, &slope)| w != 0.0 || slope != 0.0)
                        .collect()
                });
        let runs_epochs = self.share > 0.0 && self.step > 1e-3 && passes_left >= 1.0 + self.share;
        let trials =
            MOST_TRIALS.min((passes_left - if runs_epochs { self.share } else { 0.0 }) as usize);
        let mut rest = slopes.clone();
        let explained = self.memory.explain(&mut rest, free.as_deref());
        let epochs = match runs_epochs {
            true => self.epochs(&point, (&slopes, &rest), step)?,
            false => None,
        };
        let tally = epochs.as_ref().map_or(Tally::default(), |epochs| epochs.1);
        let complete = |mut direction: Vec<f32>| {
            explained.complete(&mut direction);
            direction
        };
        let by_shards = epochs
            .filter(|(change, _)| dot(change, &rest) < 0.0)
            .map(|(change, _)| complete(change.iter().map(|v| self.scale as f32 * v).collect()))
            .filter(|direction| (f64::MIN..0.0).contains(&dot(direction, &slopes)));
        let is_by_shards = by_shards.is_some();
        let direction = by_shards.unwrap_or_else(|| {
            let scale = explained.scale(&self.diagonal) as f32;
            complete(
                rest.iter()
                    .zip(&self.diagonal)
                    .map(|(g, h)| -scale * g / h)
                    .collect(),
            )
        });
        if !is_by_shards {
            self.step /= 2.0;
        }

        let (descent, mut length) = (dot(&direction, &slopes), 1.0);
        for _ in 0..trials {
            let trial = self
                .remote
                .at(&self.moved(&point, &slopes, &direction, length), false)?;
            let rise = trial.objective - point.objective;
            // The length that a parabola through what is known would choose.
            let best = -descent * length * length / (2.0 * (rise - descent * length));
            if rise <= 4.0 * f64::EPSILON * point.objective.abs() {
                let steps = trial.x.iter().zip(&point.x).map(|(new, old)| new - old);
                let changes = (trial
                    .gradient
                    .iter()
                    .zip(&point.gradient)
                    .zip(steps.clone())
                    .zip(&self.entries))
                .map(|(((new, old), step), entry)| (new - old + entry.ridge * step) as f32);
                self.memory
                    .remember(steps.map(|step| step as f32).collect(), changes.collect());
                x.copy_from_slice(&trial.x);
                if is_by_shards {
                    let best = if best > 0.0 {
                        best.clamp(0.1, 4.0)
                    } else {
                        4.0
                    };
                    self.scale *= best.powf(0.7);
                }
                return Ok(tally);
            }
            if self.cancel.is_set() {
                break;
            }
            length = if best > 0.0 {
                best.clamp(0.02 * length, 0.5 * length)
            } else {
                0.02 * length
            };
        }
        self.memory.forget();
        (self.step, self.scale) = (self.step / 4.0, 1.0);
        self.remote.last.replace(Some(point));
        Ok(tally)
    }
}

impl Engine<f64> for ConvexEngine<'_, '_> {
    fn landscape(&self) -> Landscape {
        Landscape::Convex
    }

    fn reported_scale(&self) -> f64 {
        self.remote.sum.reported_scale
    }

    fn curvature(&mut self, _: &[f64]) -> Result<Curvature> {
        Ok(Curvature {
            batch: 1.0,
            ..Curvature::default()
        })
    }

    /// The last round has found the objective itself.
    fn sampled_objective(&mut self, x: &[f64]) -> Result<f64> {
        Ok(self.here(x)?.objective)
    }

    fn validation_loss(&mut self, _: &[f64]) -> Result<Option<f64>> {
        Ok(None)
    }

    fn full_gradient(&mut self, x: &[f64], _: Key, _: bool) -> Result<Exact> {
        self.remote.assess(&*self.here(x)?, self.team)
    }

    /// Whole iterations, until they have made the epoch's updates.
    fn inner_epoch(&mut self, x: &mut [f64], epoch: &Epoch, _: Place) -> Result<Tally> {
        // The loop itself counts the sweep that checks an epoch.
        self.counted += f64::from(epoch.checked);
        let goal = self.counted + self.setup.passes_in(epoch.updates - 1);
        let (mut delays, mut least) = (Tally::default(), epoch.updates);
        while !self.cancel.is_set() {
            let before = self.here(x)?;
            let left = self.setup.stage_limit - self.remote.passes.get();
            if left < 1.0 {
                least = least.max(self.setup.updates_in(self.setup.stage_limit - self.counted));
                break;
            }
            let made = self.remote.passes.get();
            if self.is_newton() && (left >= 2.0 || self.newton_from == 0.0) {
                least = if self.newton_steps(x, left as u64)? {
                    0
                } else {
                    least
                };
            } else {
                delays = delays.merge(self.quasi_newton_step(x, (epoch.step, left))?);
            }
            self.iterations += 1;
            if before.x == x {
                self.remote.last.replace(Some(before));
            }
            if least == 0 || self.remote.passes.get() >= goal || self.remote.passes.get() == made {
                break;
            }
        }
        let objective = self.here(x)?.objective;
        // Fewer updates than were asked for tell the loop that nothing is left to gain.
        let updates = match least {
            0 => 0,
            _ => self
                .setup
                .updates_in(self.remote.passes.get() - self.counted)
                .max(least),
        };
        self.counted += self.setup.passes_in(updates);
        Ok(Tally {
            updates,
            objective: objective * updates as f64,
            delay: delays.mean(delays.delay) * updates as f64,
            max_delay: delays.max_delay,
        })
    }

    fn save(&self) -> Vec<f64> {
        vec![
            self.iterations as f64,
            self.step,
            self.scale,
            self.newton.damping,
        ]
    }

    fn restore(&mut self, saved: &[f64]) -> Option<()> {
        let [iterations, step, scale, damping] = saved.try_into().ok()?;
        (self.iterations, self.step, self.scale) = (iterations as u64, step, scale);
        self.newton.damping = damping;
        Some(())
    }
}
