//! Gross outliers: a typing slip, or a code such as −9999 for "unknown".
//!
//! One such value would set its column's scale and leave the others too close to tell apart. It
//! shows itself by a wide gap, which a merely heavy tail lacks. Clamping the column inside that gap
//! changes no other value, and the outlier still lies beyond them all.

use super::{Design, RowBuffer};
use crate::parallel::Team;
use crate::random::Key;
use crate::{Error, Result};

/// How many times further out than the value before it an outlier lies.
const GAP: f64 = 16.0;
/// The sample has this many rows, or fewer if they hold `SAMPLE_ENTRIES`. Past the least, it is at
/// most an eighth of all.
const SAMPLE_ROWS: [usize; 2] = [48, 1024];
const SAMPLE_ENTRIES: usize = 30_000;
/// The sampled values that a column needs for its bulk to be known.
const LEAST_VALUES: usize = 12;
const OCTAVES: usize = 16;

/// Limits that a model clamps one of its inputs to, before anything else.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Bound {
    /// Which input.
    pub column: usize,
    /// The least value that it counts as.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

impl Bound {
    /// Checks that a model's `bounds` are sound, and in the order of its `inputs`.
    pub(crate) fn check(bounds: &[Self], inputs: usize) -> Result<()> {
        let sound = |b: &Self| b.column < inputs && b.low <= b.high && (b.high - b.low).is_finite();
        match bounds.iter().all(sound) && bounds.is_sorted_by(|a, b| a.column < b.column) {
            true => Ok(()),
            false => Err(Error::Model(
                "the bounds must be finite ranges for rising inputs".into(),
            )),
        }
    }
}

/// Where the middle 80% of a column's values lie.
struct Bulk {
    column: usize,
    /// Below and above.
    edges: [f64; 2],
    width: f64,
}

impl Bulk {
    /// `values` are the column's sorted non-zeros in a sample of `rows`.
    fn new(column: usize, values: &[(u32, f32)], rows: usize) -> Self {
        let tail = values.len().div_ceil(10);
        let [mut low, mut high] = [tail, values.len() - 1 - tail].map(|i| f64::from(values[i].1));
        if 10 * values.len() < 9 * rows {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        Self {
            column,
            edges: [low, high],
            width: if high > low { high - low } else { high.abs() },
        }
    }

    /// The side that `value` is on, and how many widths beyond the edge.
    fn place(&self, value: f64) -> (usize, f64) {
        let side = usize::from(value > self.edges[1]);
        let beyond = (self.edges[0] - value).max(value - self.edges[1]);
        (side, beyond / self.width)
    }

    fn bound(&self, tails: &Tails) -> Option<Bound> {
        let [below, above] = [0, 1].map(|side| tails.last_before_gap(side));
        let limit = |side: usize, sign: f64, reach: Option<f64>| {
            reach.map_or(sign * f64::from(f32::MAX), |reach| {
                self.edges[side] + sign * 2.0 * reach * self.width
            })
        };
        below.or(above).map(|_| Bound {
            column: self.column,
            low: limit(0, -1.0, below),
            high: limit(1, 1.0, above),
        })
    }
}

/// For each side of the bulk and each octave of distance, the least and the greatest distance met.
#[derive(Clone)]
struct Tails {
    octaves: [[(f64, f64); OCTAVES]; 2],
    non_zeros: usize,
}

impl Tails {
    const EMPTY: Self = Self {
        octaves: [[(f64::INFINITY, 0.0); OCTAVES]; 2],
        non_zeros: 0,
    };

    fn add(&mut self, (side, distance): (usize, f64)) {
        if distance.is_finite() && distance > 1.0 {
            let (least, most) =
                &mut self.octaves[side][(distance.log2() as usize).min(OCTAVES - 1)];
            (*least, *most) = (least.min(distance), most.max(distance));
        }
    }

    fn merge(&mut self, other: &Self) {
        self.non_zeros += other.non_zeros;
        for (side, octaves) in other.octaves.iter().enumerate() {
            let distances = octaves.iter().flat_map(|&(least, most)| [least, most]);
            distances.for_each(|distance| self.add((side, distance)));
        }
    }

    fn last_before_gap(&self, side: usize) -> Option<f64> {
        let mut reach = 1.0;
        for &(least, most) in self.octaves[side].iter().filter(|octave| octave.1 > 0.0) {
            if least > GAP * reach {
                return Some(reach);
            }
            reach = most;
        }
        None
    }
}

/// Bounds for the columns that have gross outliers. Only those whose `extremes` lie far from their
/// bulk cost a pass over the rows.
pub(super) fn find(
    (design, rows): (&Design, usize),
    extremes: impl Fn(usize) -> [f64; 2],
    key: Key,
    team: &Team,
) -> Result<Vec<Bound>> {
    let mut suspects = sample_bulks(design, rows, key);
    suspects.retain(|bulk| extremes(bulk.column).iter().any(|&x| bulk.place(x).1 > GAP));
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let mut slots = vec![u32::MAX; design.columns];
    (suspects.iter().zip(0..)).for_each(|(bulk, slot)| slots[bulk.column] = slot);
    let parts = team.split(rows, |part| {
        let (mut tails, mut buffer) = (vec![Tails::EMPTY; suspects.len()], RowBuffer::default());
        for row in part {
            for (j, a) in design.row(row, &mut buffer).iter() {
                if let Some(tails) = tails.get_mut(slots[j] as usize) {
                    tails.non_zeros += 1;
                    tails.add(suspects[slots[j] as usize].place(a.into()));
                }
            }
        }
        tails
    })?;
    let bounds = suspects.iter().enumerate().filter_map(|(slot, bulk)| {
        let mut tails = Tails::EMPTY;
        parts.iter().for_each(|part| tails.merge(&part[slot]));
        if tails.non_zeros < rows {
            tails.add(bulk.place(0.0));
        }
        bulk.bound(&tails)
    });
    Ok(bounds.collect())
}

fn sample_bulks(design: &Design, rows: usize, key: Key) -> Vec<Bulk> {
    let (mut entries, mut buffer, mut sampled) = (Vec::new(), RowBuffer::default(), 0);
    let (fewest, most) = (SAMPLE_ROWS[0].min(rows), SAMPLE_ROWS[1].min(rows / 8));
    while sampled < fewest || (sampled < most && entries.len() < SAMPLE_ENTRIES) {
        let row = design.row(key.shuffled(sampled, rows), &mut buffer);
        entries.extend(
            row.iter()
                .filter(|e| e.1 != 0.0)
                .map(|(j, a)| (j as u32, a)),
        );
        sampled += 1;
    }
    entries.sort_unstable_by_key(|entry| entry.0);
    let columns = entries.chunk_by_mut(|a, b| a.0 == b.0);
    let bulks = columns
        .filter(|values| values.len() >= LEAST_VALUES)
        .map(|values| {
            values.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
            Bulk::new(values[0].0 as usize, values, sampled)
        });
    bulks.collect()
}
