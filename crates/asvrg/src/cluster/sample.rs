//! A few rows from all shards, which stand for the rest where a fit chooses its scales and steps.

use serde::{Deserialize, Serialize};

use super::census::Form;
use crate::data::weight;
use crate::random::Key;
use crate::{Csr, Dataset, Loss, Matrix, Result, Rows, Targets};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sample {
    /// Dense rows.
    cells: Vec<f64>,
    /// Sparse rows, and where each ends.
    ends: Vec<u64>,
    indices: Vec<u32>,
    entries: Vec<f32>,
    labels: Vec<u32>,
    values: Vec<f64>,
    weights: Vec<f64>,
}

impl Sample {
    /// About this `share` of the rows that have any weight, and at least one.
    pub fn draw(data: &Dataset, class_weights: Option<&[f64]>, share: f64, key: Key) -> Self {
        let n = data.rows.rows();
        let weighs = |&row: &usize| weight(data, class_weights, row) > 0.0;
        let count = (share * (0..n).filter(weighs).count() as f64).ceil() as usize;
        let mut sample = Self::default();
        for row in (0..n)
            .map(|i| key.shuffled(i, n))
            .filter(weighs)
            .take(count)
        {
            match data.rows {
                Rows::Dense(matrix) => {
                    let start = sample.cells.len();
                    sample.cells.resize(start + matrix.columns(), 0.0);
                    matrix.read_row(row, &mut sample.cells[start..]);
                }
                Rows::Sparse(csr) => {
                    sample.indices.extend(csr.row(row).indices);
                    sample.entries.extend(csr.row(row).values);
                    sample.ends.push(sample.entries.len() as u64);
                }
            }
            match data.targets {
                Targets::Classes { labels, .. } => sample.labels.push(labels[row]),
                targets => (sample.values)
                    .extend(&targets.values()[row * targets.outputs()..][..targets.outputs()]),
            }
            sample.weights.push(weight(data, class_weights, row));
        }
        sample
    }

    pub fn append(&mut self, other: Self) {
        let start = self.entries.len() as u64;
        self.ends.extend(other.ends.iter().map(|end| start + end));
        self.cells.extend(other.cells);
        self.indices.extend(other.indices);
        self.entries.extend(other.entries);
        self.labels.extend(other.labels);
        self.values.extend(other.values);
        self.weights.extend(other.weights);
    }

    /// Dense rows gain two of no weight, which hold the `ranges` of the columns over all shards.
    /// So no column is taken for a constant because the sample missed its rare values.
    pub fn finish(mut self, form: Form, ranges: &[(f64, f64)]) -> Specimen {
        if !form.is_sparse {
            self.cells.extend(ranges.iter().map(|range| range.0));
            self.cells.extend(ranges.iter().map(|range| range.1));
            self.weights.extend([0.0; 2]);
            match form.classes {
                Some(_) => self.labels.extend([0; 2]),
                None => self.values.extend(vec![0.0; 2 * form.outputs]),
            }
        }
        self.ends.insert(0, 0);
        // Rows in single precision are centred in it, which the offsets must allow for.
        let is_single = self
            .cells
            .iter()
            .all(|&cell| f64::from(cell as f32) == cell);
        let single = is_single.then(|| self.cells.iter().map(|&cell| cell as f32).collect());
        Specimen {
            sample: self,
            form,
            single,
        }
    }
}

/// A complete sample.
pub(crate) struct Specimen {
    sample: Sample,
    form: Form,
    single: Option<Vec<f32>>,
}

impl Specimen {
    /// Its weights include those of the classes.
    pub fn data(&self) -> Result<Dataset<'_>> {
        let (
            sample,
            Form {
                columns, outputs, ..
            },
        ) = (&self.sample, self.form);
        let rows: Rows = match &self.single {
            _ if self.form.is_sparse => {
                Csr::new(&sample.ends, &sample.indices, &sample.entries, columns)?.into()
            }
            Some(cells) => Matrix::new(cells, columns)?.into(),
            None => Matrix::new(&sample.cells, columns)?.into(),
        };
        let (labels, values) = (&sample.labels[..], &sample.values[..]);
        let targets = match (self.form.classes, self.form.loss) {
            (Some(classes), _) => Targets::Classes { labels, classes },
            (None, Loss::Logistic) => Targets::Labels { values, outputs },
            (None, Loss::Poisson) => Targets::Counts { values, outputs },
            (None, _) => Targets::Values { values, outputs },
        };
        Dataset::new(rows, targets)?.with_weights(&sample.weights)
    }
}
