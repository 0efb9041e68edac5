//! Whitening of a linear map's inputs, applied to its gradient.
//!
//! With C the second moments of the inputs, the weights' Hessian is about C times a factor from
//! the outputs, so (C + ε)⁻¹·G is the gradient that whitened inputs would give. A few directions
//! dominate C: those are damped one by one and the rest share one factor, which for narrow inputs
//! is full whitening. Only the direction changes, never the objective, and as nothing changes
//! within an epoch the threads have no state to share.

use nalgebra::{DMatrix, DVector, Dyn, SymmetricEigen};

use crate::kernel::{Block, Mode, View, ViewMut, norm, product, vectorized};
use crate::random::Key;
use crate::real::Real;

/// The least and the most ε, in units of the mean eigenvalue.
const DAMPING: (f64, f64) = (0.3, 2.5);
/// Hidden inputs start tiny and then grow, so they are never taken to be smaller than this.
const LEAST_MEAN_VALUE: f64 = 0.04;

/// The leading eigenvectors and eigenvalues of C, found by subspace iteration on sampled rows.
pub(crate) struct Spectrum<T> {
    /// U, orthonormal: inputs × rank.
    basis: DMatrix<f64>,
    narrow_basis: Block<T>,
    values: DVector<f64>,
    /// The mean of all of C's eigenvalues.
    mean_value: f64,
    /// ε over that.
    damping: f64,
}

/// XᵀXU and ‖X‖² for some rows X. Those of several threads add up.
pub(crate) struct Image {
    product: DMatrix<f64>,
    squares: f64,
    rows: usize,
}

impl Image {
    pub fn merge(self, other: Self) -> Self {
        Self {
            product: self.product + other.product,
            squares: self.squares + other.squares,
            rows: self.rows + other.rows,
        }
    }
}

impl<T: Real> Spectrum<T> {
    pub fn new(inputs: usize, rank: usize, key: Key) -> Self {
        let rank = rank.min(inputs);
        let basis = match rank == inputs {
            true => DMatrix::identity(rank, rank),
            false => DMatrix::from_fn(inputs, rank, |i, j| {
                key.child((i * rank + j) as u64).symmetric() / (inputs as f64).sqrt()
            }),
        };
        let narrow_basis = to_block(&basis, |_| 1.0);
        Self {
            basis,
            narrow_basis,
            values: DVector::repeat(rank, 1.0),
            mean_value: 1.0,
            damping: DAMPING.1,
        }
    }

    pub fn image(&self, inputs: View<T>) -> Image {
        let (rows, (width, rank)) = (inputs.rows(), self.basis.shape());
        let (mut projected, mut image) = (Block::zeros(rows, rank), Block::zeros(width, rank));
        product(
            projected.view_mut(rows),
            inputs,
            self.narrow_basis.view(width),
            Mode::Overwrite,
        );
        product(
            image.view_mut(width),
            inputs.transposed(),
            projected.view(rows),
            Mode::Overwrite,
        );
        Image {
            product: DMatrix::from_fn(width, rank, |i, j| image.row(i)[j].wide()),
            squares: (0..rows).map(|i| norm(inputs.row(i)).powi(2)).sum(),
            rows,
        }
    }

    /// One round of the iteration, on a running mean of C in which `image` has the given `share`.
    pub fn absorb(&mut self, image: Image, share: f64) {
        let mean_value = share * image.squares / (image.rows * self.basis.nrows()) as f64
            + (1.0 - share) * self.mean_value;
        // A small shift keeps the rank full, however few directions the inputs have.
        let shift = 0.01 * mean_value;
        let mut next = image.product * (share / image.rows as f64);
        for (j, mut column) in next.column_iter_mut().enumerate() {
            column.axpy(
                shift + (1.0 - share) * self.values[j],
                &self.basis.column(j),
                1.0,
            );
        }
        // Its singular vectors and values, from the small Gram matrix.
        let gram = next.transpose() * &next;
        let usable = |eigen: &SymmetricEigen<f64, Dyn>| {
            eigen.eigenvalues.min() > 1e-14 * eigen.eigenvalues.max()
        };
        let finite = gram.iter().all(|entry| entry.is_finite());
        let eigen = finite.then(|| SymmetricEigen::try_new(gram, f64::EPSILON, 10_000));
        if let Some(eigen) = eigen.flatten().filter(usable) {
            let singular = eigen.eigenvalues.map(f64::sqrt);
            self.basis =
                next * (eigen.eigenvectors * DMatrix::from_diagonal(&singular.map(f64::recip)));
            self.narrow_basis = to_block(&self.basis, |_| 1.0);
            self.values = singular.map(|value| (value - shift).max(0.0));
            self.mean_value = mean_value;
        }
    }

    /// The share of the inputs' energy along the basis.
    pub fn explained(&self) -> f64 {
        self.values.sum() / (self.mean_value * self.basis.nrows() as f64)
    }

    /// λ + ε for each direction. ε keeps weak directions, which are mostly noise, from being
    /// amplified.
    pub fn damped_values(&self) -> DVector<f64> {
        self.values
            .add_scalar(self.damping * self.mean_value.max(LEAST_MEAN_VALUE))
    }

    pub fn basis(&self) -> &DMatrix<f64> {
        &self.basis
    }
}

/// The matrix with column j multiplied by `factor(j)`.
fn to_block<T: Real>(matrix: &DMatrix<f64>, factor: impl Fn(usize) -> f64) -> Block<T> {
    let mut block = Block::zeros(matrix.nrows(), matrix.ncols());
    for (j, column) in matrix.column_iter().enumerate() {
        let factor = factor(j);
        column
            .iter()
            .enumerate()
            .for_each(|(i, entry)| block.row_mut(i)[j] = T::of(factor * entry));
    }
    block
}

/// (C + ε)⁻¹, as U·diag(1/λ − 1/λ_least)·Uᵀ + 1/λ_least.
pub(crate) struct Whitener<T> {
    spectrum: Spectrum<T>,
    /// Added to ε: the curvature that a penalty gives every direction.
    ridge: f64,
    correction: Block<T>,
    rest: T,
    samples: u32,
}

impl<T: Real> Whitener<T> {
    /// The identity, until it has learnt.
    pub fn new(inputs: usize, rank: usize, ridge: f64, key: Key) -> Self {
        let correction = Block::zeros(inputs, rank.min(inputs));
        Self {
            spectrum: Spectrum::new(inputs, rank, key),
            ridge,
            correction,
            rest: T::one(),
            samples: 0,
        }
    }

    /// Whitens more fully where the terms outnumber the parameters, since weak directions are then
    /// less likely to be noise.
    pub fn for_terms_per_parameter(mut self, terms: f64) -> Self {
        self.spectrum.damping = (2.0 / terms).clamp(DAMPING.0, DAMPING.1);
        self
    }

    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// Learns from sampled `inputs`, giving them at least the share `novelty` of the estimate.
    pub fn learn(&mut self, inputs: View<T>, novelty: f64) {
        self.samples += 1;
        let share = novelty.max(1.0 / f64::from(self.samples));
        // From a random basis it takes a few rounds to find the leading directions.
        let rounds = if self.samples == 1 && !self.spectrum.basis.is_square() {
            3
        } else {
            1
        };
        for _ in 0..rounds {
            self.spectrum.absorb(self.spectrum.image(inputs), share);
        }
        self.derive();
    }

    pub fn save(&self) -> Vec<f64> {
        let Spectrum {
            basis,
            values,
            mean_value,
            ..
        } = &self.spectrum;
        [
            &[self.samples.into(), *mean_value],
            values.as_slice(),
            basis.as_slice(),
        ]
        .concat()
    }

    /// Takes its part from the front of `saved`.
    pub fn restore(&mut self, saved: &mut &[f64]) -> Option<()> {
        let Spectrum {
            basis,
            narrow_basis,
            values,
            mean_value,
            ..
        } = &mut self.spectrum;
        (self.samples, *mean_value) = (*saved.split_off_first()? as u32, *saved.split_off_first()?);
        values.copy_from_slice(saved.split_off(..values.len())?);
        basis.copy_from_slice(saved.split_off(..basis.len())?);
        *narrow_basis = to_block(basis, |_| 1.0);
        self.derive();
        Some(())
    }

    fn derive(&mut self) {
        let values = self.spectrum.damped_values().add_scalar(self.ridge);
        let rest = 1.0 / values.min();
        self.rest = T::of(rest);
        self.correction = to_block(&self.spectrum.basis, |j| 1.0 / values[j] - rest);
    }

    /// G ← (C + ε)⁻¹·G, for G with one row of `stride` entries for each input. `scratch` holds as
    /// many such rows as the rank.
    pub fn apply(&self, gradient: &mut [T], stride: usize, scratch: &mut [T]) {
        if self.samples == 0 {
            return;
        }
        let (width, rank) = self.spectrum.basis.shape();
        let along = &mut scratch[..rank * stride];
        let basis = self.spectrum.narrow_basis.view(width).transposed();
        product(
            ViewMut::new(along, stride),
            basis,
            View::new(gradient, stride, stride),
            Mode::Overwrite,
        );
        let rest = self.rest;
        vectorized(
            #[inline(always)]
            || gradient.iter_mut().for_each(|g| *g *= rest),
        );
        let along = View::new(along, stride, stride);
        product(
            ViewMut::new(gradient, stride),
            self.correction.view(width),
            along,
            Mode::Add,
        );
    }
}
