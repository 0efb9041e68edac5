//! Workers that publish in batches.
//!
//! Popular columns are written by nearly every row, so sharing them update by update would keep
//! their cache lines in flight between the cores. Each worker therefore runs a chunk of rows on its
//! own copy, and then exchanges as the dense workers do. A chunk has several times as many
//! non-zeros as there are columns, so the sweep adds a constant share to each update.
//!
//! Where a chunk is enough to settle a column, every worker finds the same correction, and the sum
//! would overshoot. Such a column's change is divided by its *crowd*, which runs from 1 for a rare
//! column to about the number of workers for a hot one.

use crossbeam_utils::CachePadded;

use crate::Result;
use crate::kernel::vectorized;
use crate::objective::Batch;
use crate::parallel::{Gate, SharedVector, Team};
use crate::real::{Aligned, Real, zeros};
use crate::solver::engine::Tally;
use crate::solver::monitor::Cancel;
use crate::solver::sampling::Sampler;
use crate::solver::setup::{Setup, entries_per_column};

/// Terms drawn at once.
const DRAW: usize = 256;
/// An exchange costs as much as a few rows that use every column.
const LEAST_CHUNK: usize = 16;

pub(super) struct Crew<'a, T, S> {
    setup: &'a Setup,
    team: &'a Team,
    cancel: Cancel<'a>,
    /// The terms of a full chunk.
    chunk: usize,
    /// The mean non-zeros of a row.
    row_len: f64,
    desks: Vec<CachePadded<Desk<T, S>>>,
}

struct Desk<T, S> {
    scratch: S,
    terms: Vec<usize>,
    workers: Vec<Worker<T>>,
}

struct Worker<T> {
    id: usize,
    /// The shared vector as last read, and with the chunk's updates.
    base: Aligned<T>,
    copy: Aligned<T>,
    seen: u64,
}

impl<'a, T: Real, S: Send> Crew<'a, T, S> {
    pub fn new(
        setup: &'a Setup,
        team: &'a Team,
        cancel: Cancel<'a>,
        (columns, row_len): (usize, f64),
        width: usize,
        scratch: impl Fn() -> S,
    ) -> Self {
        let desk = |thread| {
            let worker = |id| Worker {
                id,
                base: zeros(0),
                copy: zeros(0),
                seen: 0,
            };
            let workers = (thread..setup.workers)
                .step_by(team.threads())
                .map(worker)
                .collect();
            CachePadded::new(Desk {
                scratch: scratch(),
                terms: Vec::new(),
                workers,
            })
        };
        let entries = (entries_per_column(width) * columns as f64).max(16_000.0);
        let chunk = ((entries / row_len.max(1.0)) as usize)
            .max(LEAST_CHUNK)
            .min(setup.terms.div_ceil(setup.workers));
        Self {
            setup,
            team,
            cancel,
            chunk,
            row_len,
            desks: (0..team.threads()).map(desk).collect(),
        }
    }

    /// For gradient steps among many workers. Averaging lets a hot column move only so far in one
    /// round, so the rounds must be more: down to a tenth of an entry for each of the `columns`.
    pub fn in_short_chunks(mut self, columns: usize) -> Self {
        let shortening = (self.setup.workers as f64 / 4.0).powf(1.5).max(1.0);
        let shortest = (0.1 * columns as f64).max(250.0) / self.row_len.max(1.0);
        let chunk = (self.chunk as f64 / shortening).max(shortest);
        self.chunk = self.chunk.min(chunk.ceil() as usize);
        self
    }

    /// How many rows ahead to fetch, so that they arrive in time.
    pub fn lead(&self) -> usize {
        ((64.0 / self.row_len) as usize).clamp(1, 16)
    }

    /// Frees the workers' copies until the next run.
    pub fn rest(&mut self) {
        for worker in self.desks.iter_mut().flat_map(|desk| &mut desk.workers) {
            (worker.base, worker.copy) = (zeros(0), zeros(0));
        }
    }

    pub fn scratches(&mut self) -> impl Iterator<Item = &mut S> {
        self.desks.iter_mut().map(|desk| &mut desk.scratch)
    }

    /// The crowd of a column, as a function of the share of its own error that one term removes on
    /// average.
    ///
    /// The columns of a row also move together, faster than each alone by up to their number, and
    /// the more workers, the less of that may be overlooked. Under a long delay plain averaging is
    /// barely stable, so the crowd may reach twice the workers. An engine that notices trouble
    /// gives its `caution`, from 1 up; one that does not must be safe from the start.
    pub fn crowd(&self, caution: Option<f64>) -> impl Fn(T) -> T + Sync + Copy + use<T, S> {
        let others = (self.setup.workers - 1) as f64;
        let (together, most) = match caution {
            Some(caution) => (
                (caution * others.sqrt()).min(others * self.row_len),
                others * caution.min(2.0),
            ),
            None => (
                (others * others).min(self.row_len),
                (2.0 * others - 1.0).max(0.0),
            ),
        };
        let (most, reach) = (T::of(most), T::of(together.max(1.0) * self.chunk as f64));
        move |settling| T::one() + most * (reach * settling).min(T::one())
    }

    /// Makes `updates` updates. `work(copy, terms, first update, scratch)` makes some of them and
    /// returns the sum of their objectives.
    pub fn run(
        &mut self,
        shared: &mut [T],
        shares: Shares<T>,
        (sampler, updates): (&Sampler, u64),
        work: impl Fn(&mut [T], Batch, u64, &mut S) -> f64 + Sync,
    ) -> Result<Tally> {
        let (setup, team, cancel) = (self.setup, self.team, self.cancel);
        let give_up = || cancel.is_set() || team.has_failed();
        let run_chunk = |copy: &mut [T],
                         range: std::ops::Range<u64>,
                         terms: &mut Vec<usize>,
                         scratch: &mut S| {
            let (mut tally, at_once) = (Tally::default(), DRAW.div_ceil(setup.batch));
            for first in range.clone().step_by(at_once).take_while(|_| !give_up()) {
                let count = (range.end - first).min(at_once as u64);
                let batch = sampler.draw(first, count as usize, terms);
                tally.objective += work(copy, batch, first, scratch);
                tally.updates += count;
            }
            tally
        };
        if setup.workers == 1 {
            let desk = &mut *self.desks[0];
            return Ok(run_chunk(
                shared,
                0..updates,
                &mut desk.terms,
                &mut desk.scratch,
            ));
        }

        let start = &*shared;
        team.run(&mut self.desks, |_, desk| {
            for worker in &mut desk.workers {
                for vector in [&mut worker.base, &mut worker.copy] {
                    vector.resize(start.len(), T::zero());
                    vector.copy_from_slice(start);
                }
                worker.seen = 0;
            }
        })?;
        let per_round = (self.chunk.div_ceil(setup.batch) * setup.workers) as u64;
        let chunks = ((updates + per_round / 2) / per_round).max(1) * setup.workers as u64;
        let bound =
            |chunk: u64| (u128::from(updates) * u128::from(chunk) / u128::from(chunks)) as u64;
        let gate = Gate::new(
            SharedVector::new(shared),
            setup.access,
            setup.workers,
            sampler.noise(),
        );
        let busy = self
            .desks
            .iter_mut()
            .filter(|desk| !desk.workers.is_empty());
        let tallies = team.run(busy, |_, desk| {
            let (desk, mut tally) = (&mut **desk, Tally::default());
            for round in 0.. {
                for Worker {
                    id,
                    base,
                    copy,
                    seen,
                } in &mut desk.workers
                {
                    let chunk = gate.claim(*id, round);
                    if chunk >= chunks {
                        return tally;
                    }
                    let made = run_chunk(
                        copy,
                        bound(chunk)..bound(chunk + 1),
                        &mut desk.terms,
                        &mut desk.scratch,
                    );
                    shares.keep_change(copy, base);
                    let Some(landed) = gate
                        .exchange((*id, chunk), T::one(), copy, base, give_up)
                        .filter(|_| !give_up())
                    else {
                        return tally;
                    };
                    copy.copy_from_slice(base);
                    let delay = (landed - *seen) * made.updates;
                    tally = tally.merge(Tally {
                        delay: delay as f64 * made.updates as f64,
                        max_delay: delay,
                        ..made
                    });
                    *seen = landed + 1;
                }
            }
            tally
        })?;
        Ok(tallies.into_iter().fold(Tally::default(), Tally::merge))
    }
}

/// 1/crowd for each record of `width`, and then one for all that follows. If records begin with
/// some lanes of `factors`, each has two: theirs, and the other lanes'.
#[derive(Clone, Copy)]
pub(super) struct Shares<'a, T> {
    pub values: &'a [T],
    pub width: usize,
    pub factors: usize,
}

impl<T: Real> Shares<'_, T> {
    /// copy ← (copy − base)·share.
    fn keep_change(self, copy: &mut [T], base: &[T]) {
        let [shares @ .., last] = self.values else {
            return;
        };
        let per_record = 1 + usize::from(self.factors > 0);
        let (copy, rest) = copy.split_at_mut(shares.len() / per_record * self.width);
        let pairs = rest.iter_mut().zip(&base[copy.len()..]);
        pairs.for_each(|(x, &base)| *x = (*x - base) * *last);
        vectorized(
            #[inline(always)]
            || {
                if self.width == 1 {
                    let triples = copy.iter_mut().zip(base).zip(shares);
                    return triples.for_each(|((x, &base), &share)| *x = (*x - base) * share);
                }
                let records = copy
                    .chunks_exact_mut(self.width)
                    .zip(base.chunks_exact(self.width));
                for ((copy, base), shares) in records.zip(shares.chunks_exact(per_record)) {
                    let (first, last) = (shares[0], shares[per_record - 1]);
                    for ((x, &base), lane) in copy.iter_mut().zip(base).zip(0u32..) {
                        *x = (*x - base)
                            * if lane < self.factors as u32 {
                                first
                            } else {
                                last
                            };
                    }
                }
            },
        );
    }
}
