//! The threads of one call.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Core;
use crate::{Error, Result};

/// How long a thread waits before it sleeps. Waking one can take as long as a short job does.
const PATIENCE: Duration = Duration::from_micros(300);

/// The cores that this process may use: the CPU quota and the affinity mask, capped by
/// `OMP_NUM_THREADS`.
pub fn available_threads() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let cap = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| {
        // OpenMP allows a list, one count for each level of nesting.
        text.split(',')
            .next()?
            .trim()
            .parse::<usize>()
            .ok()
            .filter(|&cap| cap > 0)
    });
    cap.map_or(cores, |cap| cap.min(cores))
}

/// Part `index` of `0..len` cut into `parts` nearly equal ranges.
pub(crate) fn share(len: usize, index: usize, parts: usize) -> Range<usize> {
    len * index / parts..len * (index + 1) / parts
}

/// The calling thread and its helpers. They end with the team, because a global pool would hang
/// in a child process after `fork`.
pub(crate) struct Team {
    helpers: Option<rayon::ThreadPool>,
    failed: AtomicBool,
    /// Counts the jobs, so that an idle helper sees the next one coming.
    calls: Arc<AtomicUsize>,
}

impl Drop for Team {
    fn drop(&mut self) {
        self.calls.fetch_add(1, Relaxed);
    }
}

impl Team {
    pub fn new(threads: usize) -> Result<Self> {
        let build = || {
            let home = Core::current();
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads - 1)
                .start_handler(move |_| home.leave())
                .build()
                // A helper that started on this core gets its turn, and so can leave.
                .inspect(|_| std::thread::yield_now())
        };
        let helpers = (threads > 1).then(build).transpose();
        let helpers = helpers.map_err(|error| Error::Worker(error.to_string()))?;
        Ok(Self {
            helpers,
            failed: AtomicBool::new(false),
            calls: Arc::default(),
        })
    }

    pub fn threads(&self) -> usize {
        1 + self
            .helpers
            .as_ref()
            .map_or(0, |pool| pool.current_num_threads())
    }

    /// Whether a thread has panicked. Whoever waits for another thread must watch this.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    /// Runs `work` on each of `jobs`, at most one for each thread and all at the same time, and
    /// returns the results in order.
    pub fn run<J: Send, R: Send>(
        &self,
        jobs: impl IntoIterator<Item = J>,
        work: impl Fn(usize, J) -> R + Sync,
    ) -> Result<Vec<R>> {
        let slots: Vec<_> = jobs
            .into_iter()
            .map(|job| Mutex::new((Some(job), None)))
            .collect();
        assert!(slots.len() <= self.threads());
        let run_slot = |index: usize| {
            if let Some(Ok(mut slot)) = slots.get(index).map(Mutex::lock) {
                slot.1 = slot.0.take().map(|job| {
                    catch_unwind(AssertUnwindSafe(|| work(index, job)))
                        .inspect_err(|_| self.failed.store(true, Relaxed))
                        .map_err(describe)
                });
            }
        };
        match &self.helpers {
            Some(pool) if slots.len() > 1 => {
                let (busy, home) = (AtomicUsize::new(self.threads() - 1), Core::current());
                pool.in_place_scope(|scope| {
                    scope.spawn_broadcast(|_, helper| {
                        home.leave();
                        run_slot(helper.index() + 1);
                        busy.fetch_sub(1, Relaxed);
                    });
                    let (calls, call) = (self.calls.clone(), self.calls.fetch_add(1, Relaxed) + 1);
                    pool.spawn_broadcast(move |_| stay_awake(|| calls.load(Relaxed) == call));
                    run_slot(0);
                    stay_awake(|| busy.load(Relaxed) > 0);
                });
            }
            _ => run_slot(0),
        }
        slots
            .into_iter()
            .filter_map(|slot| slot.into_inner().ok()?.1)
            .collect()
    }

    /// Runs `work` on an equal share of `0..len` for each thread.
    pub fn split<R: Send>(
        &self,
        len: usize,
        work: impl Fn(Range<usize>) -> R + Sync,
    ) -> Result<Vec<R>> {
        let parts = self.threads().min(len);
        self.run((0..parts).map(|i| share(len, i, parts)), |_, range| {
            work(range)
        })
    }
}

/// Returns when there is no more `waiting` to do, or when it is time to sleep instead.
fn stay_awake(waiting: impl Fn() -> bool) {
    let began = Instant::now();
    while waiting() && began.elapsed() < PATIENCE {
        std::hint::spin_loop();
    }
}

fn describe(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    Error::Worker(text.unwrap_or("it panicked").to_owned())
}
