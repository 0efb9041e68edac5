//! The penalty of a model with one record for each column.

use crate::real::Real;

/// λ₁|w| + λ₂w²/2 on each w = unit·parameter.
#[derive(Clone)]
pub(crate) struct Penalty<T> {
    pub l1: T,
    /// For each lane of a record.
    pub l2: Vec<T>,
    /// For each column.
    pub units: Vec<T>,
    /// λ₂ for each entry of the tail.
    pub tail: Vec<T>,
    /// λ₁ for the tail.
    pub tail_l1: T,
    /// Whether the table's entries must be at least 0.
    pub non_negative: bool,
}

impl<T: Real> Penalty<T> {
    /// Whether the proximal step can set a weight to zero.
    pub fn is_sharp(&self) -> bool {
        self.l1 > T::zero() || self.non_negative
    }

    /// The proximal step of the sharp part, which moves `value` by up to `threshold`.
    #[inline(always)]
    pub fn shrink(&self, value: T, threshold: T) -> T {
        // A clamp in the form that compiles to two instructions, with no branch to mispredict.
        let low = if self.non_negative {
            T::neg_infinity()
        } else {
            -threshold
        };
        let above_low = if value > low { value } else { low };
        value
            - if above_low < threshold {
                above_low
            } else {
                threshold
            }
    }

    /// The same for an entry of the tail.
    #[inline(always)]
    pub fn shrink_tail(value: T, threshold: T) -> T {
        value - value.max(-threshold).min(threshold)
    }

    pub fn value(&self, x: &[T]) -> f64 {
        let (table, tail) = x.split_at(x.len() - self.tail.len());
        let mut sum: f64 = tail
            .iter()
            .zip(&self.tail)
            .map(|(&w, &l2)| (self.tail_l1 * w.abs()).wide() + (l2 * w * w).wide() / 2.0)
            .sum();
        for (lanes, &unit) in table.chunks_exact(self.l2.len()).zip(&self.units) {
            let costs = lanes.iter().map(|&w| (unit * w).abs()).zip(&self.l2);
            sum += costs
                .map(|(w, &l2)| w * (self.l1 + T::of(0.5) * l2 * w))
                .sum::<T>()
                .wide();
        }
        sum
    }

    /// The entry of the least subgradient, where the mean loss has the given `slope`.
    pub fn least_slope(&self, column: usize, lane: usize, w: f64, slope: f64) -> f64 {
        let unit = self.units[column].wide();
        let (smooth, l1) = (
            slope + self.l2[lane].wide() * unit * unit * w,
            self.l1.wide() * unit,
        );
        match w == 0.0 {
            true => -self.shrink(T::of(-smooth), T::of(l1)).wide(),
            false => smooth + l1.copysign(w),
        }
    }

    /// The same for an entry of the tail.
    pub fn least_tail_slope(&self, entry: usize, w: f64, slope: f64) -> f64 {
        let (smooth, l1) = (slope + self.tail[entry].wide() * w, self.tail_l1.wide());
        match w == 0.0 {
            true => smooth - smooth.clamp(-l1, l1),
            false => smooth + l1.copysign(w),
        }
    }
}
