//! The engine for networks and factorization machines on shards.
//!
//! An epoch is cut into *legs*. In each, all shards train from the same point on the same share of
//! their terms, and their changes are combined. Shards that are not alike would each pull towards
//! their own solution, so there a leg is short and runs against the gradient over all shards, which
//! a round before it has summed.

use super::driver::Link;
use super::message::{Leg, Sums, Task, Window};
use crate::Result;
use crate::kernel::add_scaled;
use crate::random::{Key, Stream};
use crate::solver::{Cancel, Curvature, Engine, Epoch, Exact, Landscape, Place, Setup, Tally};

/// The terms of each shard, on average, that show whether they are alike.
const COMPARED: f64 = 512.0;

/// How a cycle is cut up.
#[derive(Clone, Copy)]
pub(crate) struct Rhythm {
    pub legs: f64,
    /// The share of one leg's change that the next carries on.
    pub momentum: f64,
    /// The factor on the shards' own step.
    pub step: f64,
}

impl Rhythm {
    pub fn plain(legs: f64) -> Self {
        Self {
            legs,
            momentum: 0.0,
            step: 1.0,
        }
    }
}

/// What a fit can tell of its model without the shards, and how it reads their sums.
pub(crate) trait Guide {
    fn reported_scale(&self) -> f64;

    fn adapt(&mut self, _x: &[f32], _key: Key) {}

    /// By default each shard measures its own, and steps are relative to that.
    fn curvature(&mut self, _x: &[f32]) -> Result<Curvature> {
        Ok(Curvature {
            batch: 1.0,
            ..Curvature::default()
        })
    }

    fn sampled_objective(&mut self, x: &[f32]) -> Result<f64>;

    /// From the mean `loss` that the shards reported.
    fn objective(&self, x: &[f32], loss: f64) -> f64;

    fn assess(&self, x: &[f32], loss: f64, gradient: &[f32]) -> Result<Exact>;

    /// In the metric of a probe's `squares`.
    fn squared_length(&self, gradient: &[f32]) -> f64;

    /// For a cycle in which each of several shards makes so many `updates` of this batch.
    fn rhythm(&self, alike: bool, shards: usize, updates: (f64, usize)) -> Rhythm;

    /// What a leg is to run against.
    fn shared_gradient(&self, probe: Sums) -> Vec<f32>;

    /// The change in x. It may carry on this share of the last change.
    fn combine(&mut self, legs: Sums, momentum: f64) -> Result<Vec<f32>>;

    /// What the shards' engines are to begin a leg with.
    fn save(&self) -> Vec<f64> {
        Vec::new()
    }

    fn restore(&mut self, _saved: &[f64]) -> Option<()> {
        Some(())
    }
}

/// Whether the shards' gradients at x differ by little more than samples of one population would.
pub(crate) fn are_alike(link: &Link, guide: &dyn Guide, x: &[f32], setup: &Setup) -> Result<bool> {
    if link.shards == 1 {
        return Ok(true);
    }
    let share = (COMPARED * link.shards as f64 / setup.terms as f64).min(0.5);
    let (mut means, mut between) = (Vec::new(), 0.0);
    for from in [0.0, share] {
        let window = Window {
            key: setup.key.stream(Stream::Curvature),
            from,
            to: from + share,
        };
        let Some(probe) = link.ask(Task::Probe {
            x: x.to_vec(),
            window,
        })?
        else {
            return Ok(false);
        };
        let mean = mean_vector(&probe);
        between += (probe.squares / probe.terms - guide.squared_length(&mean)) / 2.0;
        means.push(mean);
    }
    let mut difference = means.swap_remove(0);
    add_scaled(&mut difference, -1.0, &means[0]);
    let by_chance = (link.shards - 1) as f64 * guide.squared_length(&difference) / 2.0;
    Ok(between <= 3.0 * by_chance)
}

fn mean_vector(sums: &Sums) -> Vec<f32> {
    sums.vector.iter().map(|v| v / sums.terms as f32).collect()
}

pub(crate) struct StochasticEngine<'a, 't> {
    link: &'a Link<'a, 't>,
    guide: &'a mut dyn Guide,
    setup: &'a Setup,
    cancel: Cancel<'a>,
    alike: bool,
    validates: bool,
    /// Where the last epoch ended. If the next begins elsewhere, that one was undone.
    left: Vec<f32>,
}

impl<'a, 't> StochasticEngine<'a, 't> {
    /// Unless the shards are `alike`, `setup` must count two visits for each term of an update.
    pub fn new(
        (link, guide): (&'a Link<'a, 't>, &'a mut dyn Guide),
        (alike, validates): (bool, bool),
        setup: &'a Setup,
        cancel: Cancel<'a>,
    ) -> Self {
        Self {
            link,
            guide,
            setup,
            cancel,
            alike,
            validates,
            left: Vec::new(),
        }
    }

    /// The legs to cut `epoch` into, and how they go.
    fn legs(&self, epoch: &Epoch) -> (u64, Rhythm) {
        let shards = self.link.shards;
        let cycle = epoch.cycle.map_or(epoch.updates, |cycle| cycle.updates) as f64;
        let each = cycle / shards as f64;
        let rhythm = match shards {
            1 => Rhythm::plain(1.0),
            _ => self
                .guide
                .rhythm(self.alike, shards, (each, self.setup.batch)),
        };
        let legs = rhythm.legs.min(each) * epoch.updates as f64 / cycle;
        ((legs.round() as u64).max(1), rhythm)
    }
}

impl Engine<f32> for StochasticEngine<'_, '_> {
    fn landscape(&self) -> Landscape {
        Landscape::Rough
    }

    fn reported_scale(&self) -> f64 {
        self.guide.reported_scale()
    }

    fn adapt(&mut self, x: &[f32], key: Key) {
        self.guide.adapt(x, key);
    }

    fn curvature(&mut self, x: &[f32]) -> Result<Curvature> {
        self.guide.curvature(x)
    }

    fn sampled_objective(&mut self, x: &[f32]) -> Result<f64> {
        self.guide.sampled_objective(x)
    }

    fn validation_loss(&mut self, x: &[f32]) -> Result<Option<f64>> {
        self.validates
            .then(|| self.link.validation_loss(x))
            .transpose()
    }

    fn full_gradient(&mut self, x: &[f32], key: Key, _: bool) -> Result<Exact> {
        let window = Window {
            key,
            from: 0.0,
            to: 1.0,
        };
        let probe = self.link.demand(Task::Probe {
            x: x.to_vec(),
            window,
        })?;
        self.guide
            .assess(x, probe.loss / probe.terms, &mean_vector(&probe))
    }

    fn inner_epoch(&mut self, x: &mut [f32], epoch: &Epoch, place: Place) -> Result<Tally> {
        let (setup, (legs, rhythm)) = (self.setup, self.legs(epoch));
        let position = |update: u64| {
            (place.updates_before + update) as f64 * setup.batch as f64 / setup.terms as f64
        };
        let (mut made, mut total) = (0, Sums::default());
        let mut carries_on = self.left == x;
        for leg in 1..=legs {
            if self.cancel.is_set() {
                break;
            }
            let (first, end) = (made, epoch.updates * leg / legs);
            made = end;
            let window = Window {
                key: setup.key.stream(Stream::Sampling),
                from: position(first),
                to: position(end),
            };
            let gradient = match self.alike {
                true => None,
                false => self.link.ask(Task::Probe {
                    x: x.to_vec(),
                    window,
                })?,
            };
            let leg = Leg {
                window,
                step: epoch.step * rhythm.step,
                step_is_given: setup.options.step.fixed().is_some(),
                cycle: epoch.cycle.map(|cycle| {
                    let share = |update| (cycle.done + update) as f64 / cycle.updates as f64;
                    (share(first), share(end))
                }),
                batch: setup.batch,
                most_threads: setup.threads,
                repeatable: setup.options.seed.is_some(),
                gradient: gradient.map_or(Vec::new(), |probe| self.guide.shared_gradient(probe)),
                state: self.guide.save(),
            };
            let Some(sums) = self.link.ask(Task::Train { x: x.to_vec(), leg })? else {
                continue;
            };
            total.terms += sums.terms;
            total.loss += sums.loss;
            total.tally = total.tally.merge(sums.tally);
            let momentum = if carries_on { rhythm.momentum } else { 0.0 };
            add_scaled(x, 1.0, &self.guide.combine(sums, momentum)?);
            carries_on = true;
        }
        self.left = x.to_vec();
        let objective = match total.terms > 0.0 {
            true => self.guide.objective(x, total.loss / total.terms),
            false => self.guide.sampled_objective(x)?,
        };
        Ok(Tally {
            updates: made,
            objective: objective * made as f64,
            delay: total.tally.mean(total.tally.delay) * made as f64,
            max_delay: total.tally.max_delay,
        })
    }

    fn save(&self) -> Vec<f64> {
        self.guide.save()
    }

    fn restore(&mut self, saved: &[f64]) -> Option<()> {
        self.guide.restore(saved)
    }
}
