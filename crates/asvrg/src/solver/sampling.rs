//! Which terms make up an update's batch.

use super::engine::{Epoch, Place};
use super::setup::Setup;
use crate::objective::Batch;
use crate::random::{Key, Stream};

/// The fewest and the most parts of a mapped file that are read side by side. Each gives one block
/// at a time, so even rows that are sorted by their label come well mixed.
const LANES: (usize, usize) = (32, 256);
/// The least and the most bytes in a block.
const BLOCK_BYTES: (usize, usize) = (512 << 10, 4 << 20);
/// The blocks in use must stay in the page cache, so they are about one such part of the file.
const WINDOWS: usize = 24;
/// A file of up to this size is shuffled whole.
const SMALL_FILE_BYTES: usize = 128 << 20;

/// One epoch's batches, each a function of its update's number alone.
pub(super) struct Sampler {
    key: Key,
    terms: usize,
    batch: usize,
    /// Consecutive terms that a shuffle keeps together.
    run: usize,
    /// The size of a mapped file.
    mapped_bytes: Option<usize>,
    place: Place,
    /// The textbook draws independently. `auto` walks through one shuffle after another, which
    /// converges faster.
    shuffle: bool,
    /// Variance reduction needs the noise that its full gradient had.
    hold_noise: bool,
}

impl Sampler {
    pub fn new(setup: &Setup, epoch: &Epoch, place: Place) -> Self {
        Self {
            key: setup.key.stream(Stream::Sampling),
            terms: setup.terms,
            batch: setup.batch,
            run: 1,
            mapped_bytes: setup.mapped_bytes,
            place,
            shuffle: setup.is_auto(),
            hold_noise: epoch.variance_reduced,
        }
    }

    /// Shuffles short rows in runs of about 100 non-zeros, which memory delivers as fast as one
    /// row, where the terms are so many that this leaves the order random enough.
    pub fn in_runs(self, row_len: f64) -> Self {
        Self {
            run: ((100.0 / row_len) as usize)
                .min(self.terms / 8192)
                .clamp(1, 16),
            ..self
        }
    }

    pub fn run(&self) -> usize {
        self.run
    }

    pub fn noise(&self) -> Key {
        self.place.noise
    }

    /// The batches of `count` updates from the epoch's `update`-th on, end to end in `terms`.
    pub fn draw<'a>(&self, update: u64, count: usize, terms: &'a mut Vec<usize>) -> Batch<'a> {
        let (n, len) = (self.terms, count * self.batch);
        let first = (self.place.updates_before + update) * self.batch as u64;
        terms.clear();
        if !self.shuffle {
            terms.extend((first..first + len as u64).map(|draw| self.key.child(draw).below(n)));
        }
        let (mut pass, mut position) = (first / n as u64, (first % n as u64) as usize);
        let (runs, noise) = (n / self.run, self.place.noise.child(pass));
        while terms.len() < len {
            // Runs begin at a new row in each pass. What is left over of them comes last.
            let (key, end) = (self.key.child(pass), n.min(position + len - terms.len()));
            for index in position / self.run..end.div_ceil(self.run) {
                let run = if index < runs {
                    self.shuffled(key, index, runs)
                } else {
                    index
                };
                let (start, before) = (key.below(n) + run * self.run, index * self.run);
                let taken =
                    start + position.saturating_sub(before)..start + self.run.min(end - before);
                terms.extend(taken.map(|term| if term < n { term } else { term - n }));
            }
            (pass, position) = (pass + 1, 0);
        }
        Batch {
            terms,
            noise: if self.hold_noise {
                self.place.noise
            } else {
                noise
            }
            .0,
        }
    }

    /// Entry `index` of a random order of the `runs`.
    #[inline]
    fn shuffled(&self, key: Key, index: usize, runs: usize) -> usize {
        let Some(bytes) = self.mapped_bytes.filter(|&bytes| bytes > SMALL_FILE_BYTES) else {
            return key.shuffled(index, runs);
        };
        let lanes = (bytes / WINDOWS / BLOCK_BYTES.0).clamp(LANES.0, LANES.1);
        let block_bytes = (bytes / WINDOWS / lanes).clamp(BLOCK_BYTES.0, BLOCK_BYTES.1);
        shuffled_in_blocks(
            key,
            index,
            runs,
            (lanes, runs.div_ceil(bytes / block_bytes)),
        )
    }
}

/// Entry `index` of a permutation of `0..n` that takes a `block` at random from each lane, shuffles
/// those together, and only then goes on to the next blocks.
fn shuffled_in_blocks(key: Key, index: usize, n: usize, (lanes, block): (usize, usize)) -> usize {
    let lane_len = n / lanes;
    if lane_len <= block {
        return key.shuffled(index, n);
    }
    // Fewer than `lanes` are left over.
    if index >= lanes * lane_len {
        return index;
    }
    let (window, whole_blocks) = (index / (lanes * block), lane_len / block);
    let size = block.min(lane_len - window * block);
    let mixed = (key.child(0).child(window as u64)).shuffled(index % (lanes * block), lanes * size);
    let (lane, offset) = (mixed % lanes, mixed / lanes);
    let chosen = match window < whole_blocks {
        true => key.child(1 + lane as u64).shuffled(window, whole_blocks),
        false => window,
    };
    lane * lane_len + chosen * block + offset
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const LANES: usize = 256;

    fn order(n: usize, block: usize) -> Vec<usize> {
        let entry = |index| shuffled_in_blocks(Key::root(Some(3)), index, n, (LANES, block));
        (0..n).map(entry).collect()
    }

    #[test]
    fn a_pass_in_blocks_visits_every_row_once() {
        for (n, block) in [
            (1, 1),
            (300, 1),
            (2560, 5),
            (2563, 3),
            (10_007, 7),
            (999, 50),
        ] {
            let mut order = order(n, block);
            order.sort_unstable();
            assert!(order.into_iter().eq(0..n), "{n} rows in blocks of {block}");
        }
    }

    #[test]
    fn a_window_reads_whole_blocks_from_all_over_the_file() {
        let (block, lane_len) = (10, 80);
        for window in order(LANES * lane_len, block).chunks(LANES * block) {
            let distinct = |size| window.iter().map(|row| row / size).collect::<BTreeSet<_>>();
            assert_eq!(
                (distinct(block).len(), distinct(lane_len).len()),
                (LANES, LANES)
            );
        }
    }
}
