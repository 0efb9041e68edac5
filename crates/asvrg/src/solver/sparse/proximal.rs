//! The outer iteration of the dual engine: an accelerated proximal point method (Güler 1992; Lin,
//! Mairal and Harchaoui 2015), with one pass for each subproblem.
//!
//! A pass minimises f(w) + Σ κⱼ(wⱼ − centreⱼ)²/2, where κⱼ tops the column's own penalty up to
//! μⱼ = max(λⱼ, θ·Hⱼ) and Hⱼ is its curvature. That preconditions every column and leaves the
//! minimiser as it is. [`Steering`] chooses θ.

use super::Linear;
use super::Penalty;
use super::steering::{Signs, Steering};
use super::sum::Head;
use crate::Result;
use crate::data::RowBuffer;
use crate::parallel::Team;
use crate::random::Key;
use crate::real::Real;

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

/// What a pass needs to know of each column, and then of the intercept.
#[derive(Clone, Copy)]
pub(super) struct Constants<'a, T> {
    /// How far a unit of derivative moves the weight.
    pub rates: &'a [T],
    pub thresholds: &'a [T],
    /// 1/crowd.
    pub shares: &'a [T],
}

pub(super) struct Proximal<'a, T> {
    sum: &'a Linear<'a, T>,
    pub steering: Steering,
    /// The intercept's μ while θ is 0.
    intercept_strength: f64,
    /// The θ and troubles that the vectors below are for.
    prepared: Option<(f64, u32)>,
    /// The leading records that were left as the last pass had them, and so need no opening.
    left_open: usize,
    /// For each column and then the intercept: H, λ, μ, crowd/(nμ), λ₁/μ and 1/crowd.
    curvatures: Vec<T>,
    ridges: Vec<T>,
    strengths: Vec<T>,
    rates: Vec<T>,
    thresholds: Vec<T>,
    shares: Vec<T>,
}

impl<'a, T: Real> Proximal<'a, T> {
    pub fn new(sum: &'a Linear<'a, T>) -> Self {
        let (h, n, penalty) = (
            sum.head.typical_curvature(),
            sum.terms.len() as f64,
            &sum.penalty,
        );
        let of_columns = (0..sum.design.columns).map(|j| T::of(h * sum.mean_square(j)));
        let curvatures: Vec<T> = of_columns.chain([T::of(h)]).collect();
        let ridges: Vec<T> = penalty
            .units
            .iter()
            .map(|&unit| penalty.l2[0] * unit * unit)
            .chain([penalty.tail[0]])
            .collect();

        // The intercept then takes a tenth of the share that a typical row's columns do.
        let (mut buffer, rows) = (RowBuffer::default(), Key(0).sample(101, sum.terms.len()));
        let reach = |term| {
            sum.design
                .row(sum.terms.get(term).0, &mut buffer)
                .iter()
                .map(|(j, a)| f64::from(a).powi(2) / ridges[j].wide())
                .sum::<f64>()
        };
        let mut reaches: Vec<f64> = rows.into_iter().map(reach).collect();
        reaches.sort_by(f64::total_cmp);
        let intercept_strength = (10.0 / reaches[reaches.len() / 2]).min(20.0 * h / n);
        let [strengths, rates, thresholds, shares] =
            [(); 4].map(|()| vec![T::zero(); curvatures.len()]);
        Self {
            sum,
            steering: Steering::new(sum, &curvatures, &ridges),
            intercept_strength,
            prepared: None,
            left_open: 0,
            curvatures,
            ridges,
            strengths,
            rates,
            thresholds,
            shares,
        }
    }

    pub fn constants(&self) -> Constants<'_, T> {
        Constants {
            rates: &self.rates,
            thresholds: &self.thresholds,
            shares: &self.shares,
        }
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
        let (n, theta, penalty) = (
            T::of(self.sum.terms.len() as f64),
            T::of(wanted.0),
            &self.sum.penalty,
        );
        let (width, span) = (self.sum.head.width(), self.span(team));
        if self.prepared.replace(wanted) != Some(wanted) {
            let (curvatures, ridges) = (&self.curvatures, &self.ridges);
            let parts = self
                .strengths
                .chunks_mut(span)
                .zip(self.rates.chunks_mut(span))
                .zip(self.shares.chunks_mut(span));
            team.run(parts, |part, ((strengths, rates), shares)| {
                let givens = curvatures[part * span..].iter().zip(&ridges[part * span..]);
                for (((strength, rate), share), (&h, &ridge)) in
                    strengths.iter_mut().zip(rates).zip(shares).zip(givens)
                {
                    *strength = if h > T::zero() {
                        ridge.max(theta * h).max(T::min_positive_value())
                    } else {
                        ridge + T::one()
                    };
                    let alone = (n * *strength).recip();
                    let crowd = crowd(h * alone);
                    (*rate, *share) = (crowd * alone, crowd.recip());
                }
            })?;
            if penalty.is_sharp() {
                let pairs = self
                    .thresholds
                    .iter_mut()
                    .zip(&penalty.units)
                    .zip(&self.strengths);
                pairs.for_each(|((threshold, &unit), &strength)| {
                    *threshold = penalty.l1 * unit / strength
                });
            }
            let intercept = self.rates.len() - 1;
            if wanted.0 == 0.0 {
                let strength = self.ridges[intercept].max(T::of(self.intercept_strength));
                let crowd = crowd(self.curvatures[intercept] / (n * strength));
                (
                    self.strengths[intercept],
                    self.rates[intercept],
                    self.shares[intercept],
                ) = (strength, crowd / (n * strength), crowd.recip());
            }
            self.thresholds[intercept] = penalty.tail_l1 / self.strengths[intercept];
            self.rates[intercept] *= T::of(self.sum.head.tail_freedom().into());
        }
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
        self.left_open = if idle { self.rates.len() - 1 } else { 0 };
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
        let (intercept, sharp) = (self.rates.len() - 1, penalty.is_sharp());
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
                        true if j < intercept => penalty.shrink(v, self.thresholds[j]),
                        true => Penalty::shrink_tail(v, self.thresholds[j]),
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
        self.rates.len().div_ceil(team.threads()).max(16_384)
    }

    /// Calls `visit(entry, column, μ, κ)` on the entries of the records from `first` on.
    #[inline(always)]
    fn for_each_entry<E>(
        &self,
        first: usize,
        mut entries: impl Iterator<Item = E>,
        mut visit: impl FnMut(E, usize, T, T),
    ) {
        let columns = (first..).zip(self.strengths[first..].iter().zip(&self.ridges[first..]));
        match self.sum.head.width() {
            1 => entries
                .zip(columns)
                .for_each(|(entry, (j, (&strength, &ridge)))| {
                    visit(entry, j, strength, strength - ridge)
                }),
            width => columns.for_each(|(j, (&strength, &ridge))| {
                entries
                    .by_ref()
                    .take(width)
                    .for_each(|entry| visit(entry, j, strength, strength - ridge))
            }),
        }
    }
}
