//! A linear model's predictions, from weights that are read where they lie.

use crate::data::{Reader, Row, Scaling};
use crate::kernel::{Block, Mode, View, lightly_vectorized, product};
use crate::predict::{Job, require_array};
use crate::{Csr, Loss, Matrix, Real, Result, Rows};

/// From so many outputs on, a matrix product beats taking each row's product with each.
const MANY_OUTPUTS: usize = 16;
/// Rows scored at once.
const TILE: usize = 256;

/// A linear model that borrows its weights, in either precision, and gives its predictions in
/// either. [`Linear`](super::Linear) predicts through one.
#[derive(Clone, Copy, Debug)]
pub struct LinearView<'a, W> {
    /// A row for each input, with an entry for each output.
    pub weights: &'a [W],
    /// An entry for each output.
    pub bias: &'a [f64],
    /// Says how scores become predictions.
    pub loss: Loss,
}

impl<W: Real> LinearView<'_, W> {
    /// As [`Linear::predict`](super::Linear::predict).
    pub fn predict<P: Real>(&self, rows: Rows, threads: Option<usize>) -> Result<Vec<P>> {
        let outputs = self.bias.len().max(1);
        let inputs = self.weights.len() / outputs;
        let check = || {
            require_array("bias", self.bias, &[outputs])?;
            require_array("weights", self.weights, &[inputs, outputs])
        };
        if self.weights.len() != inputs * self.bias.len() {
            check()?;
        }
        let job = Job {
            rows,
            inputs,
            outputs,
            loss: self.loss,
            threads,
            work: (outputs, 0),
        };
        // Weights that are not finite show in the scores, and cost nothing to find until then.
        self.run(&job.checked()?)
            .map_err(|error| check().err().unwrap_or(error))
    }

    /// As [`Linear::predict_csr`](super::Linear::predict_csr).
    pub fn predict_csr<P: Real>(
        &self,
        (offsets, indices, values): (&[u64], &[u32], &[f32]),
        columns: usize,
        threads: Option<usize>,
    ) -> Result<Vec<P>> {
        let rows = Csr::with_any_entries(offsets, indices, values, columns)?;
        self.predict(rows.into(), threads).map_err(|error| {
            let cause = Csr::new(offsets, indices, values, columns).err();
            cause.unwrap_or(error)
        })
    }

    fn run<P: Real>(&self, job: &Job) -> Result<Vec<P>> {
        // Weights that were rounded to f32 have already lost as much as sums in f32 will.
        let is_single = || {
            self.weights
                .iter()
                .all(|w| (w.wide() as f32).wide() == w.wide())
        };
        match job.rows {
            Rows::Dense(matrix) if matrix.is_single_precision() && is_single() => {
                self.on_dense::<f32, P>(job, matrix)
            }
            Rows::Dense(matrix) => self.on_dense::<f64, P>(job, matrix),
            Rows::Sparse(csr) => job.run(
                |_| (),
                |()| TILE,
                |(), range, out| {
                    lightly_vectorized(
                        #[inline(always)]
                        || {
                            for (row, scores) in range.zip(out.chunks_exact_mut(job.outputs)) {
                                scores.fill(0.0);
                                add_sparse(csr.row(row), self.weights, scores);
                            }
                        },
                    );
                    self.add_bias(out)
                },
            ),
        }
    }

    /// With sums in `T`.
    fn on_dense<T: Real, P: Real>(&self, job: &Job, matrix: Matrix) -> Result<Vec<P>> {
        let (inputs, outputs) = (job.inputs, job.outputs);
        let narrowed = |weight: &W| T::of(weight.wide());
        if outputs < MANY_OUTPUTS {
            let of_output = |k| self.weights[k..].iter().step_by(outputs).map(narrowed);
            let weights: Vec<T> = (0..outputs).flat_map(of_output).collect();
            return job.run(
                |_| (),
                |()| TILE,
                |(), range, out| {
                    matrix.slice_rows(range).dot_rows(&weights, out);
                    self.add_bias(out)
                },
            );
        }
        let mut weights = Block::zeros(inputs, outputs);
        for (j, given) in self.weights.chunks_exact(outputs).enumerate() {
            (weights.row_mut(j).iter_mut().zip(given)).for_each(|(w, given)| *w = narrowed(given));
        }
        let reader = Reader::new(matrix, &Scaling::identity(inputs));
        let height = ((1 << 14) / inputs.max(outputs)).clamp(12, TILE);
        job.run(
            |most_rows| {
                (
                    Vec::new(),
                    Block::<T>::zeros(height.min(most_rows), outputs),
                )
            },
            |_| height,
            |(tile, scores), range, out| {
                reader.read_list(range.len(), |i| range.start + i, tile);
                let rows = View::new(tile, inputs, inputs);
                product(
                    scores.view_mut(range.len()),
                    rows,
                    weights.view(inputs),
                    Mode::Overwrite,
                );
                for (i, out) in out.chunks_exact_mut(outputs).enumerate() {
                    (out.iter_mut().zip(scores.row(i))).for_each(|(z, score)| *z = score.wide());
                }
                self.add_bias(out)
            },
        )
    }

    /// Always vouches for the scores.
    fn add_bias(&self, scores: &mut [f64]) -> bool {
        match self.bias {
            [bias] => scores.iter_mut().for_each(|z| *z += bias),
            biases => (scores.chunks_exact_mut(biases.len()))
                .for_each(|scores| scores.iter_mut().zip(biases).for_each(|(z, b)| *z += b)),
        }
        true
    }
}

/// Adds row·weights to `scores`. An index that is out of range makes one NaN.
#[inline(always)]
fn add_sparse<W: Real>(row: Row, weights: &[W], scores: &mut [f64]) {
    if let [score] = scores {
        let weight = |j: u32| weights.get(j as usize).map_or(f64::NAN, |w| w.wide());
        let term = |j: u32, a: f32| f64::from(a) * weight(j);
        // Four sums, so that no addition waits for the one before.
        let (indices, last_indices) = row.indices.as_chunks::<4>();
        let (values, last_values) = row.values.as_chunks::<4>();
        let mut sums = [0.0; 4];
        for (indices, values) in indices.iter().zip(values) {
            (0..4).for_each(|l| sums[l] += term(indices[l], values[l]));
        }
        let last = last_indices.iter().zip(last_values);
        *score += last.map(|(&j, &a)| term(j, a)).chain(sums).sum::<f64>();
        return;
    }
    let outputs = scores.len();
    for (j, a) in row.iter() {
        match weights.get(j * outputs..(j + 1) * outputs) {
            Some(weights) => {
                (scores.iter_mut().zip(weights)).for_each(|(z, w)| *z += f64::from(a) * w.wide())
            }
            None => scores[0] = f64::NAN,
        }
    }
}
