//! Models whose updates touch all of x: a shard's work on them, and how it is combined.

use super::message::{Leg, Model, Sums, Task, Window, misfit};
use super::shard::Prepared;
use super::stochastic::{Guide, Rhythm};
use crate::data::Terms;
use crate::kernel::{add_scaled, dot, norm};
use crate::parallel::Team;
use crate::random::Key;
use crate::real::aligned;
use crate::solver::{Cancel, Curvature, DenseEngine, Engine, Exact, Setup, Workload, mean_value};
use crate::{FiniteSum, Options, Result};

/// `objective` gives the one to train on some terms, and `judge` their mean loss alone.
pub(crate) fn answer<F: FiniteSum<Real = f32>>(
    (shard, model): (&Prepared, Model),
    (objective, judge): (impl Fn(Terms) -> F, impl Fn(Terms) -> F),
    task: Task,
) -> Result<Sums> {
    match task {
        Task::Validate { x } => {
            let (judge, team) = (judge(shard.held.clone()), shard.team(shard.held.len())?);
            let mut scratches: Vec<_> = (0..team.threads()).map(|_| judge.scratch()).collect();
            let loss = mean_value(
                &judge,
                &aligned(&x),
                &mut scratches,
                &team,
                Cancel::default(),
            )?;
            Ok(Sums {
                terms: shard.held.weight(),
                loss: loss * shard.held.len() as f64,
                ..Sums::default()
            })
        }
        Task::Probe { x, window } => {
            let mut objective = objective(shard.window(&window).into_owned());
            let (loss, gradient) = gradient(shard, &mut objective, &x, &window)?;
            let n = objective.terms() as f64;
            let sums = Sums {
                terms: n,
                loss: n * loss,
                squares: n * dot(&gradient, &gradient),
                vector: gradient.iter().map(|g| n as f32 * g).collect(),
                ..Sums::default()
            };
            shard.probed.replace(Some(((model, x, window), gradient)));
            Ok(sums)
        }
        Task::Train { x, mut leg } => {
            let mut objective = objective(shard.window(&leg.window).into_owned());
            let probe = (model, x, leg.window);
            if !leg.gradient.is_empty() {
                let own = match shard.probed.take().filter(|(last, _)| *last == probe) {
                    Some((_, own)) => own,
                    None => gradient(shard, &mut objective, &probe.1, &leg.window)?.1,
                };
                add_scaled(&mut leg.gradient, -1.0, &own);
            }
            train(shard, objective, &probe.1, leg)
        }
        Task::Sweep { .. } => Err(misfit()),
    }
}

fn gradient<F: FiniteSum<Real = f32>>(
    shard: &Prepared,
    objective: &mut F,
    x: &[f32],
    window: &Window,
) -> Result<(f64, Vec<f32>)> {
    let (team, key) = (shard.team(objective.terms())?, shard.key(window));
    let options = Options {
        threads: Some(team.threads()),
        cache_bytes: 0,
        ..Options::default()
    };
    let setup = Setup::new(&options, key, objective.terms(), Workload::Dense(x.len()))?;
    let mut engine = DenseEngine::new(objective, None, &setup, &team, Cancel::default())?;
    let exact = engine.full_gradient(&aligned(x), key, true)?;
    Ok((exact.objective, engine.snapshot_gradient().to_vec()))
}

/// The leg's gradient is by now what the shard's own lacks.
fn train<F: FiniteSum<Real = f32>>(
    shard: &Prepared,
    mut objective: F,
    start: &[f32],
    leg: Leg,
) -> Result<Sums> {
    let n = objective.terms() as f64;
    let (mut setup, epoch, place) =
        shard.plan_leg(&leg, objective.terms(), Workload::Dense(start.len()))?;
    if leg.step_is_given {
        setup.options.step = crate::Step::Fixed(leg.step);
    }
    let (team, mut x) = (Team::new(setup.threads)?, aligned(start));
    let mut engine = DenseEngine::new(&mut objective, None, &setup, &team, Cancel::default())?
        .with_outputs(shard.data.targets.outputs());
    engine.restore(&leg.state).ok_or_else(misfit)?;
    engine.tilt(&leg.gradient);
    let mut tally = engine.inner_epoch(&mut x, &epoch, place)?;
    let loss = tally.mean(tally.objective);
    tally.objective = 0.0;
    add_scaled(&mut x, -1.0, start);
    Ok(Sums {
        terms: n,
        loss: n * loss,
        squares: n * dot(&x, &x),
        vector: x.iter().map(|change| n as f32 * change).collect(),
        state: engine.running_means().iter().map(|mean| n * mean).collect(),
        tally,
        ..Sums::default()
    })
}

pub(crate) struct DenseGuide<'a, F: FiniteSum> {
    /// On the sample.
    engine: DenseEngine<'a, F>,
    reported_norm: &'a dyn Fn(&[f32]) -> f64,
    velocity: Vec<f32>,
}

impl<'a, F: FiniteSum<Real = f32>> DenseGuide<'a, F> {
    pub fn new(engine: DenseEngine<'a, F>, reported_norm: &'a dyn Fn(&[f32]) -> f64) -> Self {
        Self {
            engine,
            reported_norm,
            velocity: Vec::new(),
        }
    }
}

impl<F: FiniteSum<Real = f32>> Guide for DenseGuide<'_, F> {
    fn reported_scale(&self) -> f64 {
        self.engine.reported_scale()
    }

    fn adapt(&mut self, x: &[f32], key: Key) {
        self.engine.adapt(x, key);
    }

    fn curvature(&mut self, x: &[f32]) -> Result<Curvature> {
        self.engine.curvature(x)
    }

    fn sampled_objective(&mut self, x: &[f32]) -> Result<f64> {
        self.engine.sampled_objective(x)
    }

    fn objective(&self, _: &[f32], loss: f64) -> f64 {
        loss
    }

    fn assess(&self, _: &[f32], objective: f64, gradient: &[f32]) -> Result<Exact> {
        Ok(Exact {
            objective,
            norm: norm(gradient),
            reported_norm: (self.reported_norm)(gradient),
        })
    }

    fn squared_length(&self, gradient: &[f32]) -> f64 {
        dot(gradient, gradient)
    }

    /// Averaging K runs goes no further than one does, and momentum makes up for that.
    fn rhythm(&self, alike: bool, shards: usize, (updates, _): (f64, usize)) -> Rhythm {
        let shards = shards as f64;
        let (legs, momentum) = match alike {
            true => ((16.0 * shards).min(128.0), 1.0 - 2.0 / shards),
            // A few updates show little of a shard's own bias. Only a long cycle gets more.
            false => ((updates / 3.0).clamp(200.0, 600.0).max(updates / 64.0), 1.0),
        };
        // It needs some legs to build up, and to die down.
        let momentum = momentum.min(1.0 - 10.0 / legs.min(updates)).clamp(0.0, 0.9);
        let step = if alike {
            1.5 * (1.0 - momentum).sqrt()
        } else {
            2.5 * (1.0 - momentum)
        };
        Rhythm {
            legs,
            momentum,
            step: step.min(1.0),
        }
    }

    fn shared_gradient(&self, probe: Sums) -> Vec<f32> {
        probe
            .vector
            .iter()
            .map(|g| g / probe.terms as f32)
            .collect()
    }

    fn combine(&mut self, legs: Sums, momentum: f64) -> Result<Vec<f32>> {
        let means: Vec<f64> = legs.state.iter().map(|sum| sum / legs.terms).collect();
        let state = [&means, &self.engine.save()[means.len()..]].concat();
        self.engine.restore(&state).ok_or_else(misfit)?;
        // Averaging cancels the shards' noise, which leaves room for a longer step.
        let mean = dot(&legs.vector, &legs.vector) / legs.terms.powi(2);
        let stretch = (legs.squares / legs.terms / mean).sqrt();
        let stretch = if stretch.is_finite() { stretch } else { 1.0 };
        let factor = (stretch / legs.terms) as f32;
        let mut change = legs.vector;
        self.velocity.resize(change.len(), 0.0);
        let momentum = momentum as f32;
        for (change, velocity) in change.iter_mut().zip(&mut self.velocity) {
            *velocity = momentum * *velocity + factor * *change;
            *change = momentum * *velocity + factor * *change;
        }
        Ok(change)
    }

    fn save(&self) -> Vec<f64> {
        self.engine.save()
    }

    fn restore(&mut self, saved: &[f64]) -> Option<()> {
        self.engine.restore(saved)
    }
}
