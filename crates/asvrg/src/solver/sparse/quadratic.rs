//! A quadratic with a kink at zero in each variable, and its minimiser.

use nalgebra::{DMatrix, DVector};

/// Rounds of guessing the zeros and solving for the rest.
const ROUNDS: usize = 30;

/// gᵀΔ + ΔᵀHΔ/2 + Σ kinks(w + Δ), around `weights`.
pub(crate) struct Quadratic {
    pub weights: DVector<f64>,
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
    /// What the damping multiplies.
    pub scales: DVector<f64>,
    /// The penalty's slopes below and above zero, or `None` for a variable that may not move.
    pub kinks: Vec<Option<(f64, f64)>>,
}

impl Quadratic {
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
            change.dot(&(&self.gradient + 0.5 * &hessian * &change)) + kinks.sum::<f64>()
        };
        let is_kinked = |p: usize| self.kinks[p].is_some_and(|(below, above)| below < above);

        let (mut point, mut solved_for) = (self.weights.clone(), None);
        for _ in 0..ROUNDS {
            let mut slopes = &self.gradient + &hessian * (&point - &self.weights);
            for (p, (below, above)) in self
                .kinks
                .iter()
                .enumerate()
                .filter_map(|(p, kink)| Some((p, (*kink)?)))
            {
                let pull = hessian[(p, p)] * point[p] - slopes[p];
                let new = (pull - pull.max(below).min(above)) / hessian[(p, p)];
                if new != point[p] {
                    slopes.axpy(new - point[p], &hessian.column(p), 1.0);
                    point[p] = new;
                }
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
            point = longer
                .map(moved)
                .find(|longer| value(longer) < value(&safe))
                .unwrap_or(safe);
            solved_for = (first == 1.0).then_some(free);
        }
        let gain = -value(&point);
        gain.is_finite().then_some((point, gain))
    }
}
