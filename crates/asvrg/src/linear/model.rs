//! A trained linear model.

use super::LinearView;
use crate::predict::require_array;
use crate::{Error, Loss, Result, Rows};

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

    /// As [`predict`](Self::predict) on [`Csr::new`](crate::Csr::new) of these arrays. It checks them as it reads
    /// them, because a check beforehand would take as long as the predictions.
    pub fn predict_csr(
        &self,
        arrays: (&[u64], &[u32], &[f32]),
        columns: usize,
        threads: Option<usize>,
    ) -> Result<Vec<f64>> {
        self.view().predict_csr(arrays, columns, threads)
    }

    /// Not generic, so that it is compiled once, here.
    fn predict_rows(&self, rows: Rows, threads: Option<usize>) -> Result<Vec<f64>> {
        self.view().predict(rows, threads)
    }

    /// The weights, without a copy.
    pub fn view(&self) -> LinearView<'_, f64> {
        LinearView {
            weights: &self.0.weights,
            bias: &self.0.bias,
            loss: self.0.loss,
        }
    }
}
