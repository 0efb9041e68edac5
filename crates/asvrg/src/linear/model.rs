//! A trained linear model, and its predictions.

use crate::data::Row;
use crate::kernel::lightly_vectorized;
use crate::predict::{Job, require_array};
use crate::{Csr, Error, Loss, Result, Rows};

/// All that defines a [`Linear`] model, whose scores are `row·weights + bias`.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearParts {
    /// The columns of a row.
    pub inputs: usize,
    /// The scores of a row.
    pub outputs: usize,
    /// `inputs` rows of `outputs` entries.
    pub weights: Vec<f64>,
    /// `outputs` entries.
    pub bias: Vec<f64>,
    /// Says how scores become predictions.
    pub loss: Loss,
}

/// A trained linear model. Every weight is finite.
#[derive(Clone, Debug, PartialEq)]
pub struct Linear(pub(super) LinearParts);

impl Linear {
    /// Assembles a model, checking that the shapes agree and the values are finite.
    pub fn from_parts(parts: LinearParts) -> Result<Self> {
        if parts.inputs == 0 || parts.outputs == 0 {
            return Err(Error::Model(
                "it needs at least one input and one output".into(),
            ));
        }
        require_array("weights", &parts.weights, &[parts.inputs, parts.outputs])?;
        require_array("bias", &parts.bias, &[parts.outputs])?;
        Ok(Self(parts))
    }

    /// A copy of everything that defines the model.
    pub fn to_parts(&self) -> LinearParts {
        self.0.clone()
    }

    /// The columns that a row must have.
    pub fn inputs(&self) -> usize {
        self.0.inputs
    }

    /// The predictions for each row.
    pub fn outputs(&self) -> usize {
        self.0.outputs
    }

    /// The loss that it was trained with.
    pub fn loss(&self) -> Loss {
        self.0.loss
    }

    /// [`outputs`](Self::outputs) predictions for each row, as its [`Loss`] defines them. With two
    /// classes there is one, for class 1.
    pub fn predict<'a>(
        &self,
        rows: impl Into<Rows<'a>>,
        threads: Option<usize>,
    ) -> Result<Vec<f64>> {
        self.predict_rows(rows.into(), threads)
    }

    /// As [`predict`](Self::predict) on [`Csr::new`] of these arrays. It checks them as it reads
    /// them, because a check beforehand would take as long as the predictions.
    pub fn predict_csr(
        &self,
        (offsets, indices, values): (&[u64], &[u32], &[f32]),
        columns: usize,
        threads: Option<usize>,
    ) -> Result<Vec<f64>> {
        let rows = Csr::with_any_entries(offsets, indices, values, columns)?;
        self.predict_rows(rows.into(), threads).map_err(|error| {
            let cause = Csr::new(offsets, indices, values, columns).err();
            cause.unwrap_or(error)
        })
    }

    /// Not generic, so that it is compiled once, here.
    fn predict_rows(&self, rows: Rows, threads: Option<usize>) -> Result<Vec<f64>> {
        let &LinearParts {
            inputs,
            outputs,
            loss,
            ref weights,
            ref bias,
        } = &self.0;
        let job = Job {
            rows,
            inputs,
            outputs,
            loss,
            threads,
            work: (outputs, 0),
        }
        .checked()?;
        let by_output: Vec<f64> = match rows {
            Rows::Dense(_) => (0..outputs)
                .flat_map(|k| weights[k..].iter().step_by(outputs).copied())
                .collect(),
            Rows::Sparse(_) => Vec::new(),
        };
        // Weights that were rounded to f32 have already lost as much as sums in f32 will.
        let is_single = matches!(rows, Rows::Dense(matrix) if matrix.is_single_precision())
            && by_output.iter().all(|&w| f64::from(w as f32) == w);
        let single: Option<Vec<f32>> =
            is_single.then(|| by_output.iter().map(|&w| w as f32).collect());
        job.run(
            |_| (),
            |()| 256,
            |(), range, out| {
                match rows {
                    Rows::Dense(matrix) => match &single {
                        Some(weights) => matrix.slice_rows(range).dot_rows(weights, out),
                        None => matrix.slice_rows(range).dot_rows(&by_output, out),
                    },
                    Rows::Sparse(csr) => lightly_vectorized(
                        #[inline(always)]
                        || {
                            for (row, scores) in range.zip(out.chunks_exact_mut(outputs)) {
                                add_sparse(csr.row(row), weights, scores);
                            }
                        },
                    ),
                }
                for scores in out.chunks_exact_mut(outputs) {
                    scores.iter_mut().zip(bias).for_each(|(z, b)| *z += b);
                }
                true
            },
        )
    }
}

/// Adds row·weights to `scores`. An index that is out of range makes one NaN.
#[inline(always)]
fn add_sparse(row: Row, weights: &[f64], scores: &mut [f64]) {
    if let [score] = scores {
        let term = |j: u32, a: f32| f64::from(a) * weights.get(j as usize).unwrap_or(&f64::NAN);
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
                (scores.iter_mut().zip(weights)).for_each(|(z, w)| *z += f64::from(a) * w)
            }
            None => scores[0] = f64::NAN,
        }
    }
}
