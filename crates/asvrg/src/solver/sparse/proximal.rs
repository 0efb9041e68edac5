//! The outer iteration of the dual engine: an accelerated proximal point method (Güler 1992; Lin,
//! Mairal and Harchaoui 2015), with one pass for each subproblem.
//!
//! A pass minimises f(w) + Σ κⱼ(wⱼ − centreⱼ)²/2, where κⱼ tops the column's own penalty up to
//! μⱼ = max(λⱼ, θ·Hⱼ) and Hⱼ is its curvature. That preconditions every column and leaves the
//! minimiser as it is. [`Steering`] chooses θ.

use std::hint::select_unpredictable;

use super::Linear;
use super::Penalty;
use super::steering::{Signs, Steering};
use super::sum::Head;
use crate::Result;
use crate::data::RowBuffer;
use crate::parallel::Team;
use crate::random::Key;
use crate::real::Real;

/// Where columns share one rate, the share of a hot column's crowding that all of them get. A hot
/// one then overshoots by a quarter, and each row by less than twice, so both are stable. With more
/// than two workers no one value would do.
const UNIFORM_CROWD: f64 = 0.6;

/// The parts of the dual engine's vector.
pub(super) struct State<'a, T> {
    pub weights: &'a mut [T],
    pub centre: &'a mut [T],
    /// −Aᵀα/n.
    pub pull: &'a mut [T],
    /// α: each term's derivatives.
    pub slopes: &'a mut [T],
}

impl<'a, T> State<'a, T> {
    pub fn of(x: &'a mut [T], weights: usize) -> Self {
        let (weights, rest) = x.split_at_mut(weights);
        let (centre, rest) = rest.split_at_mut(weights.len());
        let (pull, slopes) = rest.split_at_mut(weights.len());
        Self {
            weights,
            centre,
            pull,
            slopes,
        }
    }
}

/// What a pass needs to know of the columns, and then of the intercept.
pub(super) struct Constants<T> {
    /// Whether all columns are alike. Each list then has one entry for them, and the intercept's.
    pub is_uniform: bool,
    /// How far a unit of derivative moves the weight: crowd/(nμ).
    pub rates: Vec<T>,
    /// λ₁/μ.
    pub thresholds: Vec<T>,
    /// 1/crowd.
    pub shares: Vec<T>,
}

/// H, λ and μ for any column, under one θ.
#[derive(Clone, Copy)]
struct Strengths<'a, T> {
    sum: &'a Linear<'a, T>,
    theta: T,
    /// H for each unit of a column's squares.
    bend: T,
    /// The intercept's μ while θ is 0.
    intercept: T,
}

impl<T: Real> Strengths<'_, T> {
    /// The column after the last is the intercept.
    #[inline(always)]
    fn of(&self, column: usize) -> [T; 3] {
        let Linear {
            usage,
            penalty,
            head,
            ..
        } = self.sum;
        let (Some(usage), Some(&unit)) = (usage.get(column), penalty.units.get(column)) else {
            let (h, ridge) = (T::of(head.typical_curvature()), penalty.tail[0]);
            let least = if self.theta > T::zero() {
                self.theta * h
            } else {
                self.intercept
            };
            return [h, ridge, ridge.max(least)];
        };
        let (h, ridge) = (
            self.bend * T::of(usage.squares.into()),
            penalty.l2[0] * unit * unit,
        );
        let strength = if ridge > self.theta * h {
            ridge
        } else {
            self.theta * h
        };
        // Any strength serves for a column that is neither used nor penalised.
        [
            h,
            ridge,
            select_unpredictable(strength >= T::min_positive_value(), strength, T::one()),
        ]
    }
}

pub(super) struct Proximal<'a, T> {
    sum: &'a Linear<'a, T>,
    pub steering: Steering,
    pub constants: Constants<T>,
    strengths: Strengths<'a, T>,
    /// Whether the columns may share one rate while θ is 0.
    can_share_rate: bool,
    /// The θ and troubles that the constants and strengths are for.
    prepared: Option<(f64, u32)>,
    /// The leading records that were left as the last pass had them, and so need no opening.
    left_open: usize,
}

impl<'a, T: Real> Proximal<'a, T> {
    pub fn new(sum: &'a Linear<'a, T>, workers: usize) -> Self {
        let (h, n, penalty) = (
            sum.head.typical_curvature(),
            sum.terms.len() as f64,
            &sum.penalty,
        );
        let mut strengths = Strengths {
            sum,
            theta: T::zero(),
            bend: T::of(h / n),
            intercept: T::zero(),
        };

        // The intercept then takes a tenth of the share that a typical row's columns do.
        let count = (2e4 / sum.shape().1).clamp(9.0, 101.0) as usize;
        let (mut buffer, rows) = (RowBuffer::default(), Key(0).sample(count, sum.terms.len()));
        let reach = |term| {
            let entries = sum.design.row(sum.terms.get(term).0, &mut buffer).iter();
            entries
                .map(|(j, a)| f64::from(a).powi(2) / strengths.of(j)[1].wide())
                .sum::<f64>()
        };
        let mut reaches: Vec<f64> = rows.into_iter().map(reach).collect();
        reaches.sort_by(f64::total_cmp);
        strengths.intercept = T::of((10.0 / reaches[reaches.len() / 2]).min(20.0 * h / n));
        Self {
            sum,
            steering: Steering::new(sum, |j| strengths.of(j).map(T::wide)),
            constants: Constants {
                is_uniform: false,
                rates: Vec::new(),
                thresholds: Vec::new(),
                shares: Vec::new(),
            },
            strengths,
            can_share_rate: workers <= 2
                && sum.head.outputs == 1
                && !sum.design.keeps_zeros()
                && !penalty.is_sharp()
                && penalty.units.iter().all(|&unit| unit == penalty.units[0]),
            prepared: None,
            left_open: 0,
        }
    }

    /// Finds the strengths and constants for the steering's θ.
    fn prepare(&mut self, crowd: impl Fn(T) -> T + Sync, team: &Team) -> Result<()> {
        self.strengths.theta = T::of(self.steering.theta);
        let (strengths, span, penalty) = (self.strengths, self.span(team), &self.sum.penalty);
        let (n, columns) = (T::of(self.sum.terms.len() as f64), self.sum.design.columns);
        let is_uniform = self.can_share_rate && self.prepared == Some((0.0, 0));
        let listed = if is_uniform { 1 } else { columns };
        let Constants {
            rates,
            thresholds,
            shares,
            ..
        } = &mut self.constants;
        for list in [&mut *rates, &mut *shares] {
            list.resize(listed + 1, T::zero());
        }
        team.run(
            rates.chunks_mut(span).zip(shares.chunks_mut(span)),
            |part, (rates, shares)| {
                for ((rate, share), at) in rates.iter_mut().zip(shares).zip(part * span..) {
                    let [h, _, strength] = strengths.of(if at < listed { at } else { columns });
                    let alone = (n * strength).recip();
                    let crowd = match is_uniform && at < listed {
                        true => T::one() + T::of(UNIFORM_CROWD) * (crowd(T::infinity()) - T::one()),
                        false => crowd(h * alone),
                    };
                    (*rate, *share) = (crowd * alone, crowd.recip());
                }
            },
        )?;
        rates[listed] *= T::of(self.sum.head.tail_freedom().into());
        if thresholds.len() != listed + 1 {
            *thresholds = vec![T::zero(); listed + 1];
        }
        if penalty.is_sharp() {
            for (j, (threshold, &unit)) in thresholds.iter_mut().zip(&penalty.units).enumerate() {
                *threshold = penalty.l1 * unit / strengths.of(j)[2];
            }
        }
        thresholds[listed] = penalty.tail_l1 / strengths.of(columns)[2];
        self.constants.is_uniform = is_uniform;
        Ok(())
    }

    /// Sets up the next subproblem, and writes its weights before the threshold.
    pub fn open(
        &mut self,
        state: &State<T>,
        crowd: impl Fn(T) -> T + Sync,
        unshrunk: &mut [T],
        team: &Team,
    ) -> Result<()> {
        let wanted = (self.steering.theta, self.steering.troubles);
        if self.prepared.replace(wanted) != Some(wanted) {
            self.prepare(crowd, team)?;
        }
        let (width, span) = (self.sum.head.width(), self.span(team));
        let (first, skipped) = (self.left_open, self.left_open * width);
        team.run(
            unshrunk[skipped..].chunks_mut(span * width),
            |part, unshrunk| {
                let first = first + part * span;
                let entries = unshrunk
                    .iter_mut()
                    .zip(&state.pull[first * width..])
                    .zip(&state.centre[first * width..]);
                self.for_each_entry(
                    first,
                    entries,
                    |((v, &pull), &centre), _, strength, top_up| {
                        *v = (pull + top_up * centre) / strength
                    },
                );
            },
        )?;
        Ok(())
    }

    /// Takes in the result of a pass, and moves the centre ahead of it. Until no `more` passes
    /// follow at once, `state` may be out of date for columns without a proximal term.
    pub fn close(
        &mut self,
        state: &mut State<T>,
        unshrunk: &[T],
        (signs, more): (Signs, bool),
        team: &Team,
    ) -> Result<()> {
        let plain = self.steering.theta == 0.0;
        let mut momentum = if plain {
            self.steering.review(signs, false)
        } else {
            0.0
        };
        let idle =
            plain && more && self.prepared == Some((self.steering.theta, self.steering.troubles));
        self.left_open = if idle { self.sum.design.columns } else { 0 };
        let uphill = self.take_in(state, unshrunk, team)?;
        if !plain {
            momentum = self.steering.review(signs, uphill > 0.0);
        }
        let width = self.sum.head.width();
        let (skipped, len) = (self.left_open * width, self.span(team) * width);
        let parts = state.centre[skipped..].chunks_mut(len);
        team.run(
            parts.zip(state.weights[skipped..].chunks(len)),
            |_, (centre, weights)| {
                let pairs = centre.iter_mut().zip(weights);
                pairs.for_each(|(centre, &w)| *centre = w + T::of(momentum) * *centre);
            },
        )?;
        Ok(())
    }

    /// Writes the new weights and pull, and in the centre's place the step w − w_old. Returns how
    /// far that step went uphill.
    fn take_in(&self, state: &mut State<T>, unshrunk: &[T], team: &Team) -> Result<f64> {
        let (penalty, span, width) = (&self.sum.penalty, self.span(team), self.sum.head.width());
        let (intercept, sharp) = (self.sum.design.columns, penalty.is_sharp());
        let frozen = self.sum.head.tail_freedom() == 0.0;
        let (skipped, len) = (self.left_open * width, span * width);
        let parts = (state.weights[skipped..].chunks_mut(len))
            .zip(state.centre[skipped..].chunks_mut(len))
            .zip(state.pull[skipped..].chunks_mut(len));
        let uphill = team.run(parts, |part, ((weights, centre), pull)| {
            let (first, mut uphill) = (self.left_open + part * span, 0.0);
            let entries = weights
                .iter_mut()
                .zip(centre)
                .zip(pull)
                .zip(&unshrunk[first * width..]);
            self.for_each_entry(
                first,
                entries,
                |(((w, centre), pull), &v), j, strength, top_up| {
                    let new = match sharp {
                        _ if j == intercept && frozen => *w,
                        true if j < intercept => penalty.shrink(v, self.constants.thresholds[j]),
                        true => Penalty::shrink_tail(v, self.constants.thresholds[j]),
                        false => v,
                    };
                    uphill += (top_up * (*centre - new) * (new - *w)).wide();
                    (*pull, *centre, *w) = (strength * v - top_up * *centre, new - *w, new);
                },
            );
            uphill
        })?;
        Ok(uphill.iter().sum())
    }

    /// The records that one thread sweeps.
    fn span(&self, team: &Team) -> usize {
        (self.sum.design.columns + 1)
            .div_ceil(team.threads())
            .max(16_384)
    }

    /// Calls `visit(entry, column, μ, κ)` on the entries of the records from `first` on.
    #[inline(always)]
    fn for_each_entry<E>(
        &self,
        first: usize,
        mut entries: impl ExactSizeIterator<Item = E>,
        mut visit: impl FnMut(E, usize, T, T),
    ) {
        let (strengths, width) = (self.strengths, self.sum.head.width());
        let columns = (first..first + entries.len() / width).map(|j| (j, strengths.of(j)));
        match width {
            1 => entries
                .zip(columns)
                .for_each(|(entry, (j, [_, ridge, strength]))| {
                    visit(entry, j, strength, strength - ridge)
                }),
            _ => columns.for_each(|(j, [_, ridge, strength])| {
                (entries.by_ref().take(width))
                    .for_each(|entry| visit(entry, j, strength, strength - ridge))
            }),
        }
    }
}
