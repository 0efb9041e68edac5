//! One row's visit in dual coordinate ascent: its scores, its exact step, and the weights' answer.

use std::hint::select_unpredictable;

use super::Linear;
use super::Penalty;
use super::proximal::Constants;
use super::steering::Signs;
use super::sum::Head;
use crate::data::{Row, RowBuffer};
use crate::kernel::{GROUP, Lanes, Strip, Upcoming, by_strip, gather, widen, with_lanes};
use crate::parallel::SharedVector;
use crate::real::{Aligned, Real, zeros};

/// How much of its effect on a row a weight at zero is expected to have. Most stay at zero.
const DORMANT: f64 = 0.05;

/// One thread's memory.
pub(super) struct Scratch<T> {
    buffer: RowBuffer,
    scores: Aligned<T>,
    /// For each entry of the row, how far a unit of derivative moves its weight.
    moves: Vec<T>,
    slopes: Aligned<T>,
    change: Aligned<T>,
    pub signs: Signs,
}

impl<T: Real> Scratch<T> {
    pub fn new(width: usize) -> Self {
        Self {
            buffer: RowBuffer::default(),
            scores: zeros(width),
            moves: Vec::new(),
            slopes: zeros(width),
            change: zeros(width),
            signs: Signs::default(),
        }
    }
}

/// How far a unit of a row's derivative moves its own scores: through the weights that are not
/// zero, and through all.
type Reach<T> = (T, T);

/// All that a visit reads. The weights that it is given, v, are those before the threshold.
pub(super) struct Rule<'a, T: Real> {
    pub sum: &'a Linear<'a, T>,
    pub constants: &'a Constants<T>,
    pub slopes: SharedVector<'a, T>,
    /// How many rows ahead to fetch.
    pub lead: usize,
}

impl<T: Real> Rule<'_, T> {
    /// Visits `terms` in turn. Returns the sum of their weighted losses.
    pub fn visit_all(&self, v: &mut [T], terms: &[usize], scratch: &mut Scratch<T>) -> f64 {
        with_lanes(
            #[inline(always)]
            |simd| match (self.sum.head.outputs, self.sum.penalty.is_sharp()) {
                (1, false) => self.visit_each::<true, false>(simd, v, terms, scratch),
                (1, true) => self.visit_each::<true, true>(simd, v, terms, scratch),
                (_, false) => self.visit_each::<false, false>(simd, v, terms, scratch),
                (_, true) => self.visit_each::<false, true>(simd, v, terms, scratch),
            },
        )
    }

    #[inline(always)]
    fn visit_each<const SINGLE: bool, const SHARP: bool>(
        &self,
        simd: Lanes,
        v: &mut [T],
        terms: &[usize],
        scratch: &mut Scratch<T>,
    ) -> f64 {
        let (head, rates, mut loss) = (self.sum.head, &self.constants.rates[..], 0.0);
        let (outputs, width) = if SINGLE {
            (1, 1)
        } else {
            (head.outputs, head.width())
        };
        let (scores, change) = (&mut scratch.scores[..width], &mut scratch.change[..width]);
        let (slopes, intercept) = (&mut scratch.slopes[..outputs], rates.len() - 1);
        let tail = v.len() - width;
        for (i, &term) in terms.iter().enumerate() {
            let (index, weight) = self.sum.terms.get(term);
            let next = self.sum.look_ahead(terms, i, self.lead);
            let row = self.sum.design.row(index, &mut scratch.buffer);
            if scratch.moves.len() < row.values.len() {
                scratch.moves.resize(row.values.len(), T::zero());
            }
            let moves = &mut scratch.moves[..row.values.len()];
            for (slope, at) in slopes.iter_mut().zip(term * outputs..) {
                *slope = self.slopes.get(at);
            }

            let (mut active, mut all) = (T::zero(), T::zero());
            let is_uniform = SINGLE && !SHARP && self.constants.is_uniform;
            if is_uniform {
                (scores[0], all) = score_and_length(simd, v, row, next);
                // The crowd stands for the other worker's rows, and this one is not among those.
                all *= rates[0] * self.constants.shares[0];
            } else if SINGLE && row.is_prefix() {
                (scores[0], (active, all)) = self.score::<SHARP, true>(simd, v, (row, next), moves);
            } else if SINGLE {
                (scores[0], (active, all)) =
                    self.score::<SHARP, false>(simd, v, (row, next), moves);
            } else {
                next.load_from(0);
                by_strip!(width, |N, strip| {
                    let (sums, reach) = self.score_strip::<N, SHARP>((simd, strip), v, row, moves);
                    *strip.of_mut(scores, 0) = sums;
                    (active, all) = (active.max(reach.0), reach.1);
                });
            }
            for (score, &bias) in scores.iter_mut().zip(&v[tail..]) {
                *score += Penalty::shrink_tail(bias, self.constants.thresholds[intercept]);
            }
            let active = rates[intercept] + if SHARP { active } else { all };
            let reach = active + T::of(DORMANT) * (rates[intercept] + all - active);

            let step = head.loss.dual_step(
                &mut scores[..outputs],
                head.responses.get(index),
                slopes,
                T::of(weight) * reach,
                &mut change[..outputs],
            );
            scratch.signs.count(weight, active.wide(), &step);
            loss += weight * step.loss;
            let mut moved = false;
            for ((change, &slope), at) in change.iter_mut().zip(&*slopes).zip(term * outputs..) {
                self.slopes.set(at, slope + *change);
                // What was really stored, so that the weights stay in step with the derivatives.
                *change = T::of(weight) * (slope - (slope + *change));
                moved |= *change != T::zero();
            }
            if moved {
                by_strip!(width, |N, strip| if is_uniform {
                    strip.scatter(simd, v, (row, row.values), [rates[0] * change[0]; N])
                } else {
                    strip.scatter(simd, v, (row, moves), *strip.of(change, 0))
                });
                for (bias, &change) in v[tail..].iter_mut().zip(&*change) {
                    *bias += rates[intercept] * change;
                }
            }
        }
        loss
    }

    /// The score without its intercept, where there is one output. The `next` row is asked for a
    /// line at a time, because all at once it would hold up the reads of the weights.
    #[inline(always)]
    fn score<const SHARP: bool, const PREFIX: bool>(
        &self,
        simd: Lanes,
        v: &[T],
        (row, next): (Row, Upcoming),
        moves: &mut [T],
    ) -> (T, Reach<T>) {
        let (rates, thresholds) = (&self.constants.rates[..], &self.constants.thresholds[..]);
        // Equal lengths let one bounds check serve all three.
        let (v, thresholds) = (&v[..rates.len()], &thresholds[..rates.len()]);
        let penalty = &self.sum.penalty;
        let (indices, values) = (
            row.indices.as_chunks::<GROUP>(),
            row.values.as_chunks::<GROUP>(),
        );
        let (moves, last_moves) = moves.as_chunks_mut::<GROUP>();
        // Dense rows are all alike, so the next one can be spread evenly over this one.
        let pace = match PREFIX {
            true => next.0[0].len() / indices.0.len().max(1),
            false => GROUP * size_of::<u32>(),
        };
        let [mut score, mut active, mut all] = [[T::zero(); GROUP]; 3];
        for ((group, values), moves) in indices.0.iter().enumerate().zip(values.0).zip(moves) {
            next.load_at(group.0 * pace);
            let (a, mut w) = (widen(values), gather(v, group, PREFIX));
            *moves = simd.mul(a, gather(rates, group, PREFIX));
            all = simd.mul_add(a, *moves, all);
            if SHARP {
                let (thresholds, mut awake) = (gather(thresholds, group, PREFIX), *moves);
                for l in 0..GROUP {
                    w[l] = penalty.shrink(w[l], thresholds[l]);
                    awake[l] = select_unpredictable(w[l] != T::zero(), awake[l], T::zero());
                }
                active = simd.mul_add(a, awake, active);
            }
            score = simd.mul_add(a, w, score);
        }
        next.load_from(indices.0.len().saturating_sub(1) * pace);
        let (mut score, mut active, mut all) =
            (simd.total(score), simd.total(active), simd.total(all));
        for ((&j, &a), moved) in indices.1.iter().zip(values.1).zip(last_moves) {
            let (j, a) = (j as usize, T::of(a.into()));
            let w = if SHARP {
                penalty.shrink(v[j], thresholds[j])
            } else {
                v[j]
            };
            *moved = a * rates[j];
            active += select_unpredictable(w != T::zero(), a * *moved, T::zero());
            (score, all) = (score + a * w, all + a * *moved);
        }
        (score, (active, all))
    }

    /// The same for a strip of several outputs.
    #[inline(always)]
    fn score_strip<const N: usize, const SHARP: bool>(
        &self,
        (simd, strip): (Lanes, Strip<N>),
        v: &[T],
        row: Row,
        moves: &mut [T],
    ) -> ([T; N], Reach<T>) {
        let (rates, thresholds) = (&self.constants.rates[..], &self.constants.thresholds[..]);
        let (mut sums, mut active, mut all) = ([T::zero(); N], T::zero(), T::zero());
        for ((j, a), moved) in row.iter().zip(moves) {
            let (a, mut lanes) = (T::of(a.into()), *strip.of(v, j));
            *moved = a * rates[j];
            let reach = a * *moved;
            if SHARP {
                let mut any = false;
                for w in &mut lanes {
                    *w = self.sum.penalty.shrink(*w, thresholds[j]);
                    any |= *w != T::zero();
                }
                active += reach * T::of(f64::from(any));
            }
            all += reach;
            sums = simd.mul_add([a; N], lanes, sums);
        }
        (sums, (active, all))
    }
}

/// The row's product with `v` and with itself. The `next` row is asked for as in [`Rule::score`].
#[inline(always)]
fn score_and_length<T: Real>(simd: Lanes, v: &[T], row: Row, next: Upcoming) -> (T, T) {
    let (indices, last_indices) = row.indices.as_chunks::<GROUP>();
    let (values, last_values) = row.values.as_chunks::<GROUP>();
    let [mut score, mut length] = [[T::zero(); GROUP]; 2];
    for (group, values) in indices.iter().enumerate().zip(values) {
        next.load_at(group.0 * size_of_val(values));
        let a = widen(values);
        score = simd.mul_add(a, gather(v, group, false), score);
        length = simd.mul_add(a, a, length);
    }
    next.load_from(indices.len().saturating_sub(1) * size_of::<[f32; GROUP]>());
    let last = last_indices.iter().zip(last_values);
    last.fold(
        (simd.total(score), simd.total(length)),
        |(score, length), (&j, &a)| {
            let a = T::of(a.into());
            (score + a * v[j as usize], length + a * a)
        },
    )
}
