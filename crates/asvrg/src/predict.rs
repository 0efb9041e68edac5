//! What every model's `predict` shares: checks, threads, and the link from scores to predictions.

use std::ops::Range;

use crate::kernel::all_finite;
use crate::parallel::{Team, available_threads};
use crate::{Error, Loss, Options, Real, Result, Rows};

/// Multiplications that make one more thread worth starting.
const WORK_PER_THREAD: usize = 4_000_000;

pub(crate) struct Job<'a> {
    pub rows: Rows<'a>,
    pub inputs: usize,
    pub outputs: usize,
    pub loss: Loss,
    pub threads: Option<usize>,
    /// Multiplications for each entry of a row, and for each row.
    pub work: (usize, usize),
}

impl Job<'_> {
    pub fn checked(self) -> Result<Self> {
        Options {
            threads: self.threads,
            ..Options::default()
        }
        .validate()?;
        let (found, expected) = (self.rows.columns(), self.inputs);
        if found != expected {
            return Err(Error::Data(format!(
                "the rows have {found} columns; the model takes {expected}"
            )));
        }
        Ok(self)
    }

    /// Each thread makes its `scratch` for at most so many rows, and goes through them `tile` at a
    /// time. `score` writes some rows' scores, and tells whether it can vouch for them.
    pub fn run<S, P: Real>(
        &self,
        scratch: impl Fn(usize) -> S + Sync,
        tile: impl Fn(&S) -> usize + Sync,
        score: impl Fn(&mut S, Range<usize>, &mut [f64]) -> bool + Sync,
    ) -> Result<Vec<P>> {
        let (n, outputs) = (self.rows.rows(), self.outputs);
        // Reading an entry and linking a score cost about as much as these multiplications.
        let work = self
            .rows
            .entries()
            .saturating_mul(self.work.0 + 8)
            .saturating_add(n.saturating_mul(self.work.1 + 100 * outputs));
        let threads = match work / WORK_PER_THREAD {
            0 | 1 => 1,
            useful => self.threads.unwrap_or_else(available_threads).min(useful),
        };
        let mut predictions = vec![P::zero(); n * outputs];
        let share = n.div_ceil(threads).max(1);
        let results =
            Team::new(threads)?.run(predictions.chunks_mut(share * outputs), |part, out| {
                let mut scratch = scratch(share);
                let (tile, mut wide) = (tile(&scratch), Vec::new());
                for (top, out) in (part * share..)
                    .step_by(tile)
                    .zip(out.chunks_mut(tile * outputs))
                {
                    let range = top..top + out.len() / outputs;
                    wide.resize(out.len(), 0.0);
                    let sound = score(&mut scratch, range.clone(), &mut wide) && all_finite(&wide);
                    self.loss.predict(&mut wide, outputs);
                    (out.iter_mut().zip(&wide)).for_each(|(out, &value)| *out = P::of(value));
                    if !(sound && all_finite(out)) {
                        return Err(self.rows.first_bad_value(range));
                    }
                }
                Ok(())
            })?;
        results.into_iter().collect::<Result<()>>()?;
        Ok(predictions)
    }
}

/// Refuses the parts of a model unless each named array has its expected length and is finite.
pub(crate) fn require_array(name: &str, values: &[impl Real], shape: &[usize]) -> Result<()> {
    if shape
        .iter()
        .try_fold(1usize, |len, &side| len.checked_mul(side))
        != Some(values.len())
    {
        return Err(Error::Model(format!(
            "{name} has {} entries, but its shape is {shape:?}",
            values.len()
        )));
    }
    match all_finite(values) {
        true => Ok(()),
        false => Err(Error::Model(format!(
            "{name} holds a value that is not finite"
        ))),
    }
}
