//! Solves positive definite systems, with most of the work in matrix products.

use super::{Mode, View, ViewMut, add_scaled, dot, lightly_vectorized, padded, product};
use crate::real::{Aligned, zeros};

/// The rows that one product brings up to date.
const PANEL: usize = 12;

/// U in A = UᵀU.
pub(crate) struct Cholesky {
    size: usize,
    stride: usize,
    /// With a spare row, so that a view may begin in mid-row.
    upper: Aligned<f64>,
}

impl Cholesky {
    /// Reads A's upper triangle. `None` if A is not positive definite to rounding.
    pub fn new(size: usize, entry: impl Fn(usize, usize) -> f64) -> Option<Self> {
        let stride = padded::<f64>(size.max(1));
        let (mut upper, mut panel) = (zeros::<f64>((size + 1) * stride), zeros(PANEL * stride));
        for top in (0..size).step_by(PANEL) {
            let height = PANEL.min(size - top);
            if top > 0 {
                let above = &upper[top..][..top * stride];
                let [left, right] = [height, size - top].map(|len| View::new(above, len, stride));
                let sums = ViewMut::new(&mut panel[..height * stride], stride);
                product(sums, left.transposed(), right, Mode::Overwrite);
            }
            for (i, known) in (top..top + height).zip(panel.chunks(stride)) {
                let (above, row) = upper.split_at_mut(i * stride);
                let row = &mut row[i..size];
                (row.iter_mut().zip(i..)).for_each(|(u, j)| *u = entry(i, j) - known[j - top]);
                for earlier in above[top * stride..].chunks(stride) {
                    add_scaled(row, -earlier[i], &earlier[i..size]);
                }
                let scale = Some(row[0].sqrt().recip()).filter(|scale| scale.is_normal())?;
                row.iter_mut().for_each(|u| *u *= scale);
            }
        }
        Some(Self {
            size,
            stride,
            upper,
        })
    }

    /// Makes it the factor of A with row and column `gone` replaced by the identity's.
    pub fn remove(&mut self, gone: usize) {
        let mut rows = self.upper.chunks_mut(self.stride).take(self.size);
        rows.by_ref().take(gone).for_each(|row| row[gone] = 0.0);
        let Some(spare) = rows.next() else { return };
        // Rotations fold its row into those below.
        lightly_vectorized(
            #[inline(always)]
            || {
                for (row, i) in rows.zip(gone + 1..) {
                    let length = (row[i] * row[i] + spare[i] * spare[i]).sqrt();
                    let (cos, sin) = (row[i] / length, spare[i] / length);
                    for (u, v) in row[i..self.size].iter_mut().zip(&mut spare[i..]) {
                        (*u, *v) = (cos * *u + sin * *v, cos * *v - sin * *u);
                    }
                }
            },
        );
        spare.fill(0.0);
        spare[gone] = 1.0;
    }

    /// Replaces b by A⁻¹b.
    pub fn solve(&self, b: &mut [f64]) {
        let row = |i: usize| &self.upper[i * self.stride..][i..self.size];
        lightly_vectorized(
            #[inline(always)]
            || {
                for i in 0..self.size {
                    let known = b[i] / row(i)[0];
                    (b[i..].iter_mut().zip(row(i))).for_each(|(b, u)| *b -= known * u);
                    b[i] = known;
                }
                for i in (0..self.size).rev() {
                    b[i] = (b[i] - dot(&row(i)[1..], &b[i + 1..])) / row(i)[0];
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;

    #[test]
    fn solves_what_is_definite_and_refuses_the_rest() {
        for size in [1, 5, 12, 13, 40, 151] {
            let root = DMatrix::from_fn(size, size, |i, j| ((i * size + j * j) as f64).sin());
            let matrix = &root * root.transpose() + DMatrix::identity(size, size);
            let mut expected = DVector::from_fn(size, |i, _| i as f64 - 3.0);
            let mut found = &matrix * &expected;
            let mut factor = Cholesky::new(size, |i, j| matrix[(i, j)]).unwrap();
            factor.solve(found.as_mut_slice());
            assert!((&found - &expected).amax() < 1e-9, "{size}");

            expected[size / 3] = 0.0;
            found = &matrix * &expected;
            found[size / 3] = 0.0;
            factor.remove(size / 3);
            factor.solve(found.as_mut_slice());
            assert!((found - expected).amax() < 1e-9, "{size}, less one");
            let last_is_negative = |i, j| if i + 1 == size { -1.0 } else { matrix[(i, j)] };
            assert!(Cholesky::new(size, last_is_negative).is_none());
        }
    }
}
