//! One pass over a batch, for any model with a record for each column.

use std::ops::Range;

use super::{History, Lesson};
use crate::data::RowBuffer;
use crate::kernel::{dot, vectorized};
use crate::objective::Batch;
use crate::random::Stream;
use crate::real::zeros;
use crate::solver::sparse::{Head, Penalty, Pooled, SparseSum};
use crate::{Delay, Loss, Monitor, Phase, Record, Report, Solver, StopReason};

/// The squared gradient that is assumed for each row of an earlier `fit`.
const EARLIER_GRADIENT: f64 = 0.1;
/// The most that a row adds to a sum of squared gradients, so that no outlier ends all learning.
const LARGEST_GRADIENT: f64 = 100.0;

/// How far a first step of a linear model moves its score, at a curvature of 1.
const SCORE_RATE: f64 = 0.5;

/// The groups of weights that each share a step: where they lie, and their first step's length.
pub(crate) struct Rates {
    /// In each column's record.
    pub columns: Vec<(Range<usize>, f64)>,
    pub tail: Vec<(Range<usize>, f64)>,
    /// The most rows in an update.
    pub rows: usize,
}

impl Rates {
    /// For weights that add up to a score from so many inputs. A flatter loss needs larger scores.
    pub fn of_scores(loss: Loss, fan_in: f64) -> f64 {
        SCORE_RATE / (loss.curvature().0 * fan_in).sqrt()
    }
}

impl Lesson<'_> {
    /// Takes `x` through the batch, in random order.
    pub fn teach<H: Head<f32>>(
        &self,
        (sum, rates): (&SparseSum<f32, H>, &Rates),
        x: &mut [f32],
        history: &mut History,
        monitor: &mut Monitor,
    ) -> Report {
        let SparseSum { head, penalty, .. } = sum;
        let (width, columns, n) = (head.width(), sum.design.columns, sum.terms.len());
        let (table, tail) = x.split_at_mut(columns * width);
        let (mut pooled, mut scratch) = (Pooled::new(width, head.factors()), head.scratch());
        let (mut gradient, mut buffer) = (zeros::<f32>(table.len()), RowBuffer::default());
        let (mut uses, mut used) = (vec![0u32; columns], Vec::new());
        let rows = sum.rows();
        let (earlier, noise) = (history.earlier_rows, self.key.stream(Stream::Noise).0);
        // A small batch still makes several updates.
        let size = (n / 16).clamp(1, rates.rows);
        let order = self.key.stream(Stream::Sampling).sample(n, n);
        let (mut loss, mut seen, mut updates) = (0.0, 0, 0);
        for terms in order.chunks(size).take_while(|_| !monitor.cancel.is_set()) {
            pooled.fill(rows, table, terms);
            pooled.tail_gradient.resize(tail.len(), 0.0);
            pooled.tail_gradient.fill(0.0);
            let batch = Batch { terms, noise };
            loss += head.differentiate(tail, rows.1, batch, &mut pooled, &mut scratch);
            pooled.add_gradient(rows, table, terms, &mut gradient);
            for &term in terms {
                for (j, _) in rows.0.row(rows.1.get(term).0, &mut buffer).iter() {
                    used.extend((uses[j] == 0).then_some(j));
                    uses[j] += 1;
                }
            }
            (seen, updates) = (seen + terms.len(), updates + 1);
            let stride = Stride {
                emphasis: self.emphasis,
                step: self.step,
                rows: terms.len() as f32,
                earlier: earlier * EARLIER_GRADIENT,
            };
            let groups = rates.columns.len();
            let (of_columns, of_tail) = history.gradients.split_at_mut(columns * groups);
            vectorized(
                #[inline(always)]
                || {
                    for j in used.drain(..) {
                        let share = history.columns[j].count.max(1.0) / history.rows;
                        // The rows that use a column bear its penalty for those that do not.
                        let burden = std::mem::take(&mut uses[j]) as f32 / share as f32;
                        let sums = &mut of_columns[j * groups..];
                        for ((lanes, rate), sum) in rates.columns.iter().zip(sums) {
                            let at = j * width + lanes.start..j * width + lanes.end;
                            let (weights, slopes) = (&mut table[at.clone()], &mut gradient[at]);
                            let step = stride.take(weights, slopes, sum, (*rate, share));
                            slopes.fill(0.0);
                            let unit = penalty.units[j];
                            let reach = step * burden * unit;
                            let decay = (1.0 + reach * unit * penalty.l2[lanes.start]).recip();
                            for w in weights {
                                *w = decay * penalty.shrink(*w, reach * penalty.l1);
                            }
                        }
                    }
                    for ((lanes, rate), sum) in rates.tail.iter().zip(&mut *of_tail) {
                        let weights = &mut tail[lanes.clone()];
                        let slopes = &pooled.tail_gradient[lanes.clone()];
                        let reach = stride.take(weights, slopes, sum, (*rate, 1.0)) * stride.rows;
                        let decay = (1.0 + reach * penalty.tail[lanes.start]).recip();
                        for w in weights {
                            *w = decay * Penalty::shrink_tail(*w, reach * penalty.tail_l1);
                        }
                    }
                },
            );
        }
        let objective = self.targets.loss_scale * (loss / seen.max(1) as f64 + penalty.value(x));
        let record = Record {
            passes: seen as f64 / n as f64,
            pass_limit: 1.0,
            updates,
            seconds: self.began.elapsed().as_secs_f64(),
            objective,
            gradient_norm: None,
            validation_loss: None,
            step: self.step,
            phase: Phase::Stochastic,
        };
        report(record, size, monitor)
    }
}

/// What the steps of one update share.
struct Stride {
    emphasis: f32,
    step: f64,
    rows: f32,
    /// The sum of squared gradients that an earlier `fit` stands for.
    earlier: f64,
}

impl Stride {
    /// Steps `weights` that a `share` of all rows use, and returns the factor on their `slopes`.
    #[inline(always)]
    fn take(
        &self,
        weights: &mut [f32],
        slopes: &[f32],
        sum: &mut f64,
        (rate, share): (f64, f64),
    ) -> f32 {
        let squares = f64::from(self.emphasis).powi(2) * dot(slopes, slopes);
        // The constant keeps a gradient that is only rounding error from taking a full step.
        let total = 1e-4 + share * self.earlier + *sum + squares;
        *sum += squares.min(LARGEST_GRADIENT * f64::from(self.rows));
        let step = (self.step * rate / total.sqrt()) as f32;
        let pairs = weights.iter_mut().zip(slopes);
        pairs.for_each(|(w, slope)| *w -= step * self.emphasis * slope);
        step
    }
}

/// The objective is the mean over the batch, with each row's loss taken before its own update.
fn report(record: Record, batch: usize, monitor: &mut Monitor) -> Report {
    monitor.tell(&record);
    Report {
        stop_reason: match record.passes < 1.0 {
            true if monitor.cancel.was_asked() => StopReason::Cancelled,
            true => StopReason::TimeLimit,
            false => StopReason::PassLimit,
        },
        objective: record.objective,
        gradient_norm: None,
        validation_loss: None,
        held_out: None,
        passes: record.passes,
        seconds: record.seconds,
        step: record.step,
        theory: None,
        solver: Solver::Auto,
        batch,
        threads: 1,
        workers: 1,
        delay: Delay::default(),
        trace: vec![record],
    }
}
