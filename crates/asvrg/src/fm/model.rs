//! A trained factorization machine, and its predictions.

use super::head::score;
use crate::data::{Bound, Design, Recoding};
use crate::kernel::Lanes;
use crate::kernel::record_width;
use crate::predict::{Job, require_array};
use crate::solver::sparse::{Factors, Pooled};
use crate::{Error, Loss, Result, Rows};

/// All that defines an [`Fm`]. With a = clamp(row) − `input_offset`, each output's score is
/// `bias` + Σ wⱼaⱼ + Σ_{j<k} (vⱼ·vₖ)·aⱼaₖ.
#[derive(Clone, Debug, PartialEq)]
pub struct FmParts {
    /// The columns of a row.
    pub inputs: usize,
    /// The scores of a row.
    pub outputs: usize,
    /// The length of each vector v.
    pub rank: usize,
    /// w: `inputs` × `outputs`.
    pub weights: Vec<f32>,
    /// v: `inputs` × `outputs` × `rank`.
    pub factors: Vec<f32>,
    /// `outputs` entries.
    pub bias: Vec<f64>,
    /// Limits on the inputs that had gross outliers in training, in their order. Usually none.
    pub input_bounds: Vec<Bound>,
    /// `inputs` entries, which are 0 for a sparse column.
    pub input_offset: Vec<f64>,
    /// Says how scores become predictions.
    pub loss: Loss,
}

/// A trained factorization machine. Every weight is finite.
#[derive(Clone, Debug)]
pub struct Fm {
    /// The parts, without the weights and factors.
    shape: FmParts,
    table: Vec<f32>,
    centring: Recoding,
}

impl Fm {
    /// Assembles a model, checking that the shapes agree and the values are finite.
    pub fn from_parts(mut parts: FmParts) -> Result<Self> {
        let FmParts {
            inputs,
            outputs,
            rank,
            ..
        } = parts;
        if inputs == 0 || outputs == 0 || rank == 0 {
            return Err(Error::Model(
                "its inputs, outputs and rank must be at least 1".into(),
            ));
        }
        require_array("weights", &parts.weights, &[inputs, outputs])?;
        require_array("factors", &parts.factors, &[inputs, outputs, rank])?;
        require_array("bias", &parts.bias, &[outputs])?;
        require_array("input offset", &parts.input_offset, &[inputs])?;
        Bound::check(&parts.input_bounds, inputs)?;
        let (weights, factors) = (
            std::mem::take(&mut parts.weights),
            std::mem::take(&mut parts.factors),
        );
        let width = record_width(outputs * (rank + 1));
        let mut table = vec![0.0; inputs * width];
        let sources = factors
            .chunks_exact(outputs * rank)
            .zip(weights.chunks_exact(outputs));
        for (record, (factors, weights)) in table.chunks_exact_mut(width).zip(sources) {
            record
                .iter_mut()
                .zip(factors.iter().chain(weights))
                .for_each(|(lane, &value)| *lane = value);
        }
        Ok(Self {
            centring: Recoding::centring(&parts.input_offset, &parts.input_bounds),
            shape: parts,
            table,
        })
    }

    /// A copy of everything that defines the model.
    pub fn to_parts(&self) -> FmParts {
        let (linear, outputs) = (self.shape.outputs * self.shape.rank, self.shape.outputs);
        let lanes = |range: std::ops::Range<usize>| {
            self.table
                .chunks_exact(self.width())
                .flat_map(|record| &record[range.clone()])
                .copied()
                .collect()
        };
        FmParts {
            factors: lanes(0..linear),
            weights: lanes(linear..linear + outputs),
            ..self.shape.clone()
        }
    }

    /// The columns that a row must have.
    pub fn inputs(&self) -> usize {
        self.shape.inputs
    }

    /// The predictions for each row.
    pub fn outputs(&self) -> usize {
        self.shape.outputs
    }

    /// The loss that it was trained with.
    pub fn loss(&self) -> Loss {
        self.shape.loss
    }

    fn width(&self) -> usize {
        self.table.len() / self.shape.inputs
    }

    /// [`outputs`](Self::outputs) predictions for each row, as its [`Loss`] defines them. A column
    /// that training never saw adds nothing.
    pub fn predict<'a>(
        &self,
        rows: impl Into<Rows<'a>>,
        threads: Option<usize>,
    ) -> Result<Vec<f64>> {
        self.predict_rows(rows.into(), threads)
    }

    /// Not generic, so that it is compiled once, here.
    fn predict_rows(&self, rows: Rows, threads: Option<usize>) -> Result<Vec<f64>> {
        let (
            width,
            FmParts {
                inputs,
                outputs,
                rank,
                loss,
                ..
            },
        ) = (self.width(), &self.shape);
        let job = Job {
            rows,
            inputs: *inputs,
            outputs: *outputs,
            loss: *loss,
            threads,
            work: (2 * width, 0),
        }
        .checked()?;
        let design = Design::new(rows, &self.centring);
        job.run(
            |_| {
                Pooled::new(
                    width,
                    Factors {
                        outputs: *outputs,
                        rank: *rank,
                    },
                )
            },
            |_| 64,
            |pooled, range, out| {
                pooled.fill_rows(&design, &self.table, range.len(), |i| range.start + i);
                let records = pooled
                    .sums
                    .chunks_exact(width)
                    .zip(pooled.squares.chunks_exact(*outputs));
                for ((sums, squares), scores) in records.zip(out.chunks_exact_mut(*outputs)) {
                    for (k, (z, bias)) in scores.iter_mut().zip(&self.shape.bias).enumerate() {
                        *z = bias
                            + f64::from(score(
                                Lanes::Portable,
                                sums,
                                squares[k],
                                (k, *outputs),
                                *rank,
                            ));
                    }
                }
                true
            },
        )
    }
}
