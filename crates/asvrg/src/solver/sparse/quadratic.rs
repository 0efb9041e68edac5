//! A quadratic with a kink at zero in each variable, and its minimiser.

use nalgebra::{DMatrix, DVector};

use crate::kernel::add_scaled;

/// Rounds of guessing the zeros and solving for the rest.
const ROUNDS: usize = 30;
/// Sweeps of coordinate descent behind each guess. They cost far less than a solve.
const SWEEPS: usize = 12;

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

        let (mut point, mut solved_for) = (self.weights.clone(), None);
        for _ in 0..ROUNDS {
            let mut slopes = &self.gradient + times(&hessian, &(&point - &self.weights));
            for _ in 0..if any_kinked { SWEEPS } else { 0 } {
                self.sweep(&hessian, &mut point, &mut slopes);
            }
            let free: Vec<usize> = (0..point.len())
                .filter(|&p| self.kinks[p].is_some() && (point[p] != 0.0 || !is_kinked(p)))
                .collect();
            if solved_for.as_ref() == Some(&free) {
                break;
            }
            let downhill = DVector::from_iterator(
                free.len(),
                free.iter().map(|&p| -slopes[p] - slope_of(p, point[p])),
            );
            let step = hessian
                .select_rows(&free)
                .select_columns(&free)
                .cholesky()?
                .solve(&downhill);

            // A variable that would cross its kink stops there. Up to the first, the step is exact.
            let crossings = free.iter().zip(&step).map(|(&p, step)| {
                if is_kinked(p) && point[p] * step < 0.0 {
                    -point[p] / step
                } else {
                    f64::INFINITY
                }
            });
            let crossings: Vec<f64> = crossings.collect();
            let first = crossings.iter().copied().fold(1.0, f64::min);
            let moved = |share: f64| {
                let mut moved = point.clone();
                for ((&p, step), &crossing) in free.iter().zip(&step).zip(&crossings) {
                    moved[p] = if crossing <= share {
                        0.0
                    } else {
                        point[p] + share * step
                    };
                }
                moved
            };
            let (safe, longer) = (
                moved(first),
                [1.0, 0.25, 0.05].into_iter().filter(|&share| share > first),
            );
            let safe_value = value(&safe);
            point = longer
                .map(moved)
                .find(|longer| value(longer) < safe_value)
                .unwrap_or(safe);
            solved_for = (first == 1.0).then_some(free);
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
