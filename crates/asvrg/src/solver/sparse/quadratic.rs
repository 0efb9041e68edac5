//! A quadratic with a kink at zero in each variable, and its minimiser.

use nalgebra::{DMatrix, DVector};

use crate::kernel::{Cholesky, add_scaled};

/// Rounds of guessing the zeros and solving for the rest.
const ROUNDS: usize = 30;
/// Sweeps of coordinate descent behind each guess. They cost far less than a solve.
const SWEEPS: usize = 3;

/// gᵀΔ + ΔᵀHΔ/2 + Σ kinks(w + Δ), around `weights`.
pub(super) struct Quadratic {
    pub weights: DVector<f64>,
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
    /// What the damping multiplies.
    pub scales: DVector<f64>,
    /// The penalty's slopes below and above zero, or `None` for a variable that may not move.
    pub kinks: Vec<Option<(f64, f64)>>,
}

impl Quadratic {
    /// Minimises along each variable in turn, and keeps the smooth part's `slopes` up to date.
    fn sweep(&self, hessian: &DMatrix<f64>, point: &mut DVector<f64>, slopes: &mut DVector<f64>) {
        let kinks = self.kinks.iter().enumerate();
        for (p, (below, above)) in kinks.filter_map(|(p, kink)| Some((p, (*kink)?))) {
            let pull = hessian[(p, p)] * point[p] - slopes[p];
            let new = (pull - pull.max(below).min(above)) / hessian[(p, p)];
            if new != point[p] {
                add_scaled(
                    slopes.as_mut_slice(),
                    new - point[p],
                    hessian.column(p).as_slice(),
                );
                point[p] = new;
            }
        }
    }

    /// The minimiser with `damping`·scales added to H, and what it gains. `None` if that matrix
    /// is not positive definite to rounding.
    ///
    /// Coordinate descent finds which variables are zero, and a linear solve then settles the
    /// others, which it alone would do slowly.
    pub fn minimise(&self, damping: f64) -> Option<(DVector<f64>, f64)> {
        let mut hessian = self.hessian.clone();
        hessian.set_diagonal(&(self.hessian.diagonal() + damping * &self.scales));
        let slope_of = |p: usize, w: f64| {
            self.kinks[p].map_or(0.0, |(below, above)| if w < 0.0 { below } else { above })
        };
        let value = |point: &DVector<f64>| {
            let change = point - &self.weights;
            let kinks = point
                .iter()
                .zip(&self.weights)
                .enumerate()
                .map(|(p, (&new, &old))| slope_of(p, new) * new - slope_of(p, old) * old);
            change.dot(&(&self.gradient + 0.5 * times(&hessian, &change))) + kinks.sum::<f64>()
        };
        let is_kinked = |p: usize| self.kinks[p].is_some_and(|(below, above)| below < above);
        let any_kinked = (0..self.kinks.len()).any(is_kinked);
        let free_at = |point: &DVector<f64>| -> Vec<usize> {
            let is_free =
                |&p: &usize| self.kinks[p].is_some() && (point[p] != 0.0 || !is_kinked(p));
            (0..point.len()).filter(is_free).collect()
        };

        let (mut point, mut solved_for) = (self.weights.clone(), None);
        for _ in 0..ROUNDS {
            let mut slopes = &self.gradient + times(&hessian, &(&point - &self.weights));
            for _ in 0..if any_kinked { SWEEPS } else { 0 } {
                self.sweep(&hessian, &mut point, &mut slopes);
            }
            let free = free_at(&point);
            if solved_for.as_ref() == Some(&free) {
                break;
            }
            let mut factor = Cholesky::new(free.len(), |i, j| hessian[(free[j], free[i])])?;
            let downhill = free.iter().map(|&p| -slopes[p] - slope_of(p, point[p]));
            let mut downhill: Vec<f64> = downhill.collect();
            // A variable that reaches its kink stays there, and the others go on without it.
            loop {
                let mut step = downhill.clone();
                factor.solve(&mut step);
                let crossings = (0..free.len())
                    .filter(|&i| is_kinked(free[i]) && point[free[i]] * step[i] < 0.0)
                    .map(|i| (-point[free[i]] / step[i], i));
                let first = crossings
                    .filter(|crossing| crossing.0 < 1.0)
                    .min_by(|a, b| a.0.total_cmp(&b.0));
                let share = first.map_or(1.0, |crossing| crossing.0);
                (free.iter().zip(step)).for_each(|(&p, step)| point[p] += share * step);
                let Some((_, stopped)) = first else { break };
                downhill.iter_mut().for_each(|slope| *slope *= 1.0 - share);
                (point[free[stopped]], downhill[stopped]) = (0.0, 0.0);
                factor.remove(stopped);
            }
            solved_for = Some(free_at(&point));
        }
        let gain = -value(&point);
        gain.is_finite().then_some((point, gain))
    }
}

/// H·v, at a cost that falls with the zeros of v.
fn times(hessian: &DMatrix<f64>, vector: &DVector<f64>) -> DVector<f64> {
    let mut product = DVector::zeros(vector.len());
    for (p, &factor) in vector.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
        add_scaled(product.as_mut_slice(), factor, hessian.column(p).as_slice());
    }
    product
}
