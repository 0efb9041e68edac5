//! The engine for any [`FiniteSum`]: each update touches the whole vector.

mod balance;
mod inner;
mod sweep;

use crossbeam_utils::CachePadded;

pub(crate) use sweep::mean_value;

use self::balance::Balance;
use super::curvature::{self, Curvature};
use super::engine::{Engine, Epoch, Exact, Landscape, Place, Tally};
use super::monitor::Cancel;
use super::setup::Setup;
use crate::Result;
use crate::objective::{Batch, FiniteSum};
use crate::parallel::{Team, share};
use crate::random::{Key, Stream};
use crate::real::{Aligned, zeros};

/// The terms behind an estimate of curvature, of the objective or of the preconditioner.
const SAMPLE: usize = 256;

pub(crate) struct DenseEngine<'a, F: FiniteSum> {
    objective: &'a mut F,
    validation: Option<(&'a F, Vec<F::Scratch>)>,
    setup: &'a Setup,
    team: &'a Team,
    cancel: Cancel<'a>,
    desks: Vec<CachePadded<Desk<F>>>,
    anchor: Anchor<F::Real>,
    /// Added to every stochastic gradient, unless it is empty.
    tilt: &'a [F::Real],
    balance: Balance,
    sample: Vec<usize>,
}

/// One thread's memory. Buffers that only some fits need stay empty until then.
struct Desk<F: FiniteSum> {
    scratch: F::Scratch,
    terms: Vec<usize>,
    direction: Aligned<F::Real>,
    /// The batch's gradient before it is preconditioned, or at a snapshot that has no memo.
    second_gradient: Aligned<F::Real>,
    /// This thread's share of a full gradient.
    sum: Vec<f64>,
    /// The logical workers that this thread runs.
    workers: Vec<inner::Worker<F::Real>>,
}

/// The snapshot x̃ and what was computed there.
struct Anchor<T> {
    x: Aligned<T>,
    gradient: Aligned<T>,
    /// Empty if the objective keeps none or it would be too large.
    memo: Vec<T>,
}

impl<'a, F: FiniteSum> DenseEngine<'a, F> {
    pub fn new(
        objective: &'a mut F,
        validation: Option<&'a F>,
        setup: &'a Setup,
        team: &'a Team,
        cancel: Cancel<'a>,
    ) -> Result<Self> {
        let (threads, dimension) = (team.threads(), objective.dimension());
        let shared = &*objective;
        // Each thread allocates its own memory, which then lies near its core.
        let desks = team.run(0..threads, |thread, _| {
            let workers = (thread..setup.workers).step_by(threads);
            CachePadded::new(Desk {
                scratch: shared.scratch(),
                terms: Vec::with_capacity(setup.batch.max(sweep::CHUNK)),
                direction: zeros(dimension),
                second_gradient: zeros(0),
                sum: Vec::new(),
                workers: workers
                    .map(|id| inner::Worker::new(id, dimension))
                    .collect(),
            })
        })?;
        // A step that the caller gave is a ceiling.
        let layers = if setup.options.step.fixed().is_some() {
            Vec::new()
        } else {
            objective.layers()
        };
        Ok(Self {
            balance: Balance::new(layers, dimension),
            objective,
            validation: validation.map(|f| (f, (0..threads).map(|_| f.scratch()).collect())),
            setup,
            team,
            cancel,
            desks,
            anchor: Anchor {
                x: zeros(0),
                gradient: zeros(0),
                memo: Vec::new(),
            },
            tilt: &[],
            sample: setup
                .key
                .stream(Stream::Curvature)
                .sample(SAMPLE, setup.terms),
        })
    }

    /// Makes the stochastic epochs minimise f(x) + `slope`·x.
    pub fn tilt(&mut self, slope: &'a [F::Real]) {
        self.tilt = slope;
    }

    pub fn snapshot_gradient(&self) -> &[F::Real] {
        &self.anchor.gradient
    }

    /// The part of the saved state that an epoch changes. It comes first there.
    pub fn running_means(&self) -> Vec<f64> {
        self.balance.save()
    }
}

impl<F: FiniteSum> DenseEngine<'_, F> {
    /// For a last layer with so many `outputs`. Each row teaches only a few of them, so where
    /// there are many the layer must move further.
    pub fn with_outputs(mut self, outputs: usize) -> Self {
        self.balance.last_pace = (outputs as f64 / 10.0).sqrt().clamp(1.0, 3.0);
        self
    }
}

impl<F: FiniteSum> Engine<F::Real> for DenseEngine<'_, F> {
    fn landscape(&self) -> Landscape {
        if self.objective.is_smooth() {
            Landscape::Smooth
        } else {
            Landscape::Rough
        }
    }

    fn lipschitz(&self) -> Option<f64> {
        self.objective.lipschitz()
    }

    fn reported_scale(&self) -> f64 {
        self.objective.reported_scale()
    }

    fn adapt(&mut self, x: &[F::Real], key: Key) {
        let terms = key.sample(SAMPLE, self.setup.terms);
        let sample = Batch {
            terms: &terms,
            noise: key.0,
        };
        self.objective.adapt(x, sample, &mut self.desks[0].scratch);
    }

    fn curvature(&mut self, x: &[F::Real]) -> Result<Curvature> {
        // Small batches differ widely, and the step must suit the stiffer ones.
        let batch = self.setup.batch.min(self.sample.len());
        let batches = self
            .sample
            .chunks_exact(batch)
            .take(64usize.div_ceil(batch));
        let probes: Vec<&[usize]> = [&self.sample[..]].into_iter().chain(batches).collect();
        let (objective, preconditioned) = (&*self.objective, self.setup.is_preconditioned());
        let parts = probes.len().min(self.desks.len());
        let found = self.team.run(&mut self.desks[..parts], |part, desk| {
            let measure = |&terms| {
                curvature::measure(
                    objective,
                    x,
                    Batch { terms, noise: 0 },
                    preconditioned,
                    &mut desk.scratch,
                )
            };
            probes[share(probes.len(), part, parts)]
                .iter()
                .map(measure)
                .collect::<Vec<_>>()
        })?;
        let found = found.concat();
        let largest = |of: fn(&Curvature) -> f64| found.iter().map(of).fold(0.0, f64::max);
        let curvature = Curvature {
            batch: largest(|c| c.batch),
            energy: largest(|c| c.energy),
            ..found[0]
        };
        self.balance.calibrate(&curvature, self.setup);
        Ok(curvature)
    }

    fn sampled_objective(&mut self, x: &[F::Real]) -> Result<f64> {
        let (objective, sample) = (&*self.objective, &self.sample);
        let size = sample.len().div_ceil(self.desks.len()).max(32);
        let sums = self.team.run(
            sample.chunks(size).zip(&mut self.desks),
            |_, (terms, desk)| {
                objective.value(x, Batch { terms, noise: 0 }, &mut desk.scratch)
                    * terms.len() as f64
            },
        )?;
        Ok(sums.iter().sum::<f64>() / sample.len() as f64)
    }

    fn validation_loss(&mut self, x: &[F::Real]) -> Result<Option<f64>> {
        let Some((objective, scratches)) = &mut self.validation else {
            return Ok(None);
        };
        sweep::mean_value(*objective, x, scratches, self.team, self.cancel).map(Some)
    }

    fn full_gradient(&mut self, x: &[F::Real], noise: Key, anchor: bool) -> Result<Exact> {
        self.sweep(x, noise, anchor)
    }

    fn inner_epoch(&mut self, x: &mut [F::Real], epoch: &Epoch, place: Place) -> Result<Tally> {
        self.run_workers(x, epoch, place)
    }

    fn save(&self) -> Vec<f64> {
        [self.balance.save(), self.objective.save()].concat()
    }

    fn restore(&mut self, mut saved: &[f64]) -> Option<()> {
        self.balance.restore(&mut saved)?;
        self.objective.restore(saved)
    }
}
