//! The sizes that follow from the options and the problem.

use super::options::{Measure, Options, Solver, Step};
use crate::error::require;
use crate::parallel::{Access, available_threads};
use crate::random::Key;
use crate::{Dataset, Result, Rows};

/// `auto`'s smallest dense batch: below it, an update is mostly overhead.
const LEAST_BATCH: usize = 32;
/// The most threads that a sparse fit takes by default. Each one more costs it passes.
const MOST_SPARSE_THREADS: usize = 8;

/// What an update costs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Workload {
    /// It touches all of x, which is this long.
    Dense(usize),
    /// It touches a record of `width` numbers for each of its rows' entries.
    Sparse {
        entries: usize,
        columns: usize,
        width: usize,
        batch: usize,
        convex: bool,
    },
}

impl Workload {
    /// For a model with a record of `width` for each column. `auto` takes batches of `auto_batch`.
    pub fn of_rows(
        rows: &Rows,
        width: usize,
        options: &Options,
        auto_batch: usize,
        convex: bool,
    ) -> Self {
        let batch = match rows {
            _ if options.method() == Solver::Auto => auto_batch,
            Rows::Dense(_) => 100,
            Rows::Sparse(_) => 1,
        };
        Self::Sparse {
            entries: rows.entries(),
            columns: rows.columns(),
            width,
            batch,
            convex,
        }
    }
}

/// The options with every size settled for one problem.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub options: Options,
    pub key: Key,
    pub terms: usize,
    /// The terms that make a pass: `terms`, unless a stage works on a sample.
    pass_terms: usize,
    pub batch: usize,
    /// Real threads.
    pub threads: usize,
    /// Logical workers: the threads, unless more are simulated.
    pub workers: usize,
    /// The workers, over the most that can share the terms in flight by taking smaller batches.
    pub crowding: f64,
    /// The updates that outweigh the bookkeeping of an epoch.
    pub shortest_epoch: u64,
    /// Only the last stage of a fit is checkpointed. The others are short, and repeat on resuming.
    pub is_last_stage: bool,
    /// The size of the rows, if they are mapped from a file and to be read in blocks.
    pub mapped_bytes: Option<usize>,
    pub access: Access,
    pub pass_limit: f64,
    /// The passes of the whole fit by which this stage must end.
    pub stage_limit: f64,
}

impl Setup {
    pub fn new(options: &Options, key: Key, terms: usize, workload: Workload) -> Result<Self> {
        Self::within(options, key, terms, workload, available_threads)
    }

    /// Unless the options name their threads, it takes no more than are `available`.
    pub fn within(
        options: &Options,
        key: Key,
        terms: usize,
        workload: Workload,
        available: impl FnOnce() -> usize,
    ) -> Result<Self> {
        options.validate()?;
        let mut options = Options {
            solver: options.method(),
            ..options.clone()
        };
        let auto = options.solver == Solver::Auto;
        let dual = auto && matches!(workload, Workload::Sparse { convex: true, .. });
        if dual {
            // Each row takes its own exact step.
            if let Step::Fixed(step) = options.step {
                require(
                    false,
                    "step",
                    "left out, or given with a named solver, for a linear model",
                    step,
                )?;
            }
            options.batch = None;
            // A Newton step takes a gradient, a Hessian and a trial, all within one epoch.
            options.epoch_length = options.epoch_length.map(|updates| updates.max(3 * terms));
        }
        // `auto` shares a fixed number of terms in flight among its workers, so that more threads
        // mean smaller batches and not a worse model.
        let in_flight = (terms / 128).next_power_of_two().clamp(LEAST_BATCH, 8192);
        let batch_for = |workers: usize| {
            let usual = match (options.step, workload) {
                (Step::Theory { .. }, _) => 1,
                (_, Workload::Sparse { batch, .. }) => batch,
                _ if auto => (in_flight / workers).clamp(LEAST_BATCH, 256),
                _ => 100,
            };
            options.batch.unwrap_or(usual).min(terms)
        };
        // Threads pay only if each has enough work between its exchanges, and several a pass.
        let useful_threads = match workload {
            Workload::Dense(dimension) if batch_for(1).saturating_mul(dimension) < 100_000 => 1,
            Workload::Dense(_) if auto && options.batch.is_none() => in_flight / LEAST_BATCH,
            Workload::Dense(_) => terms / batch_for(1) / 8,
            Workload::Sparse {
                entries,
                columns,
                width,
                ..
            } => {
                let each = (4 * columns.min(entries / 8)).max(100_000 / width.isqrt());
                (entries / each.max(1)).min(MOST_SPARSE_THREADS)
            }
        };
        let threads = match options.threads {
            _ if options.solver.is_serial() => 1,
            Some(threads) => threads,
            None if matches!(
                (options.step, workload),
                (Step::Theory { .. }, Workload::Sparse { .. })
            ) =>
            {
                1
            }
            None if useful_threads > 1 => useful_threads.min(available()),
            None => 1,
        };
        let workers = options.simulate_workers.unwrap_or(threads);
        if matches!(
            (options.step, workload),
            (Step::Theory { .. }, Workload::Sparse { .. })
        ) {
            // Sparse workers publish in chunks, so their delay is not the theory's τ.
            require(
                workers == 1,
                "workers",
                "1 for the theory's step with sparse updates",
                workers,
            )?;
        }
        let batch = batch_for(workers);
        let shortest_epoch = match workload {
            Workload::Dense(_) => 32.max(8 * workers),
            Workload::Sparse {
                entries,
                columns,
                width,
                ..
            } => {
                let needed = (20.0 * entries_per_column(width) * columns as f64)
                    .min(entries as f64)
                    .max(4e3 * workers as f64);
                (terms as f64 / entries.max(1) as f64 * needed) as usize / batch
            }
        };
        let simulated = options.simulate_workers.is_some();
        let access = match options.solver {
            Solver::Auto if simulated || options.seed.is_some() => Access::LockStep { torn: false },
            Solver::AsvrgAtom if simulated => Access::LockStep { torn: false },
            _ if simulated => Access::LockStep { torn: workers > 1 },
            Solver::AsvrgAtom => Access::Atom,
            // The dual weights are a sum over all rows, from which no change may go missing.
            _ if dual => Access::Atom,
            _ => Access::Wild,
        };
        // A small set needs more passes, because what it lacks is updates.
        let (passes, updates): (f64, f64) = match workload {
            _ if !auto => (100.0, 1e4),
            // Many workers take many more passes.
            Workload::Sparse { convex: true, .. } => (
                1000f64.max(50.0 * workers as f64),
                (5e4 * terms as f64).min(5e7),
            ),
            _ => (1000.0, 2e5),
        };
        let default_limit = passes.max((updates * batch as f64 / terms as f64).ceil());
        let pass_limit = options.passes.unwrap_or(default_limit);
        Ok(Self {
            shortest_epoch: shortest_epoch.max(1) as u64,
            is_last_stage: true,
            mapped_bytes: None,
            options,
            key,
            terms,
            batch,
            threads,
            workers,
            crowding: (workers as f64 / (in_flight / LEAST_BATCH).max(2) as f64).max(1.0),
            access,
            pass_terms: terms,
            pass_limit,
            stage_limit: pass_limit,
        })
    }

    /// Heeds [`Dataset::in_blocks`].
    pub fn reading(mut self, data: &Dataset) -> Self {
        if data.in_blocks {
            (self.mapped_bytes, self.options.cache_bytes) = (Some(data.rows.bytes()), 0);
        }
        self
    }

    /// If `probing`, an update costs two visits to each of its terms.
    pub fn probing(self, probing: bool) -> Self {
        Self {
            pass_terms: self.pass_terms.div_ceil(1 + usize::from(probing)),
            ..self
        }
    }

    /// For an early stage that works on `terms` of the terms until the fit has used `limit` passes.
    pub fn stage(&self, terms: usize, limit: f64) -> Self {
        let mut stage = Self {
            terms,
            batch: self.batch.min(terms),
            stage_limit: limit.min(self.pass_limit),
            is_last_stage: false,
            ..self.clone()
        };
        if stage.options.measure == Measure::Last {
            stage.options.measure = Measure::Never;
        }
        stage
    }

    pub fn is_auto(&self) -> bool {
        self.options.solver == Solver::Auto
    }

    pub fn is_preconditioned(&self) -> bool {
        self.is_auto() || self.options.precondition
    }

    /// The whole updates that fit in `passes`.
    pub fn updates_in(&self, passes: f64) -> u64 {
        // The margin keeps rounding error from costing an update.
        (passes * self.pass_terms as f64 / self.batch as f64 + 1e-6) as u64
    }

    pub fn passes_in(&self, updates: u64) -> f64 {
        updates as f64 * self.batch as f64 / self.pass_terms as f64
    }

    /// m, the updates between snapshots.
    pub fn epoch_length(&self) -> u64 {
        self.options
            .epoch_length
            .map_or(self.updates_in(1.0), |updates| updates as u64)
    }
}

/// The non-zeros for each column that outweigh a sweep over records of this `width`. Single numbers
/// are swept much faster than they are fetched one by one; wider records are not.
pub(super) fn entries_per_column(width: usize) -> f64 {
    if width == 1 { 1.5 } else { 3.5 }
}
