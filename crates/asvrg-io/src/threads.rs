//! Work on several threads, with results in the order of the jobs, so that neither a result nor
//! the error that is reported depends on timing.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::error::Result;
use crate::limits::has_address_space;

/// glibc maps up to 128 MB to give a thread its own heap. Under a tight `ulimit -v` that would take
/// away, unseen, memory that has just been checked for.
const ROOM_FOR_A_THREAD: usize = 256 << 20;

/// Runs `work` on the jobs in parallel, and `finish` on the results in order, up to the first
/// error. Taking a job and finishing one overlap with the work of the other threads, and only a
/// few jobs exist at a time, so a file can pass through without being held in memory.
pub(crate) fn pipeline<J: Send, R: Send>(
    threads: usize,
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(J) -> R + Sync,
    finish: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let mut jobs = jobs.enumerate().fuse();
    let first: Vec<_> = jobs.by_ref().take(threads).collect();
    let helpers = first.len().saturating_sub(1);
    let jobs = Mutex::new(first.into_iter().chain(jobs));
    let queue = Mutex::new(Queue {
        waiting: BTreeMap::new(),
        next: 0,
        finish,
        outcome: Ok(()),
    });
    let next_job = || jobs.lock().ok()?.next();
    let run = || {
        while let Some((index, job)) = next_job() {
            let result = work(job);
            if !queue.lock().is_ok_and(|mut queue| queue.add(index, result)) {
                break;
            }
        }
    };
    let home = asvrg::Core::current();
    thread::scope(|scope| {
        for _ in (0..helpers).take_while(|_| has_address_space(ROOM_FOR_A_THREAD)) {
            // Without a helper the work merely takes longer.
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                home.leave();
                run();
            });
            // If it started on this core, it gets its turn, and so can leave.
            thread::yield_now();
        }
        run();
    });
    let queue = queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    queue.outcome
}

/// The results of `work` on each job, or the first job's error.
pub(crate) fn map<J: Send, R: Send>(
    threads: usize,
    jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(J) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::new();
    pipeline(threads, jobs, work, |result| {
        results.push(result?);
        Ok(())
    })?;
    Ok(results)
}

/// Results that wait for those of earlier jobs.
struct Queue<R, F> {
    waiting: BTreeMap<usize, R>,
    next: usize,
    finish: F,
    outcome: Result<()>,
}

impl<R, F: FnMut(R) -> Result<()>> Queue<R, F> {
    /// Whether the work should go on.
    fn add(&mut self, index: usize, result: R) -> bool {
        self.waiting.insert(index, result);
        while self.outcome.is_ok()
            && let Some(result) = self.waiting.remove(&self.next)
        {
            self.next += 1;
            self.outcome = (self.finish)(result);
        }
        self.outcome.is_ok()
    }
}
