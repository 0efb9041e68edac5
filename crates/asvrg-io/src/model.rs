//! The library's models behind one type.

use asvrg::{Fm, Linear, Loss, Mlp, Rows};

use crate::schema::Input;

/// What a user asks to train.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelKind {
    /// A multilayer perceptron.
    Mlp,
    /// A linear model.
    Linear,
    /// A factorization machine.
    Fm,
    /// Matrix factorization: a factorization machine on a column of users and one of items.
    Mf,
}

impl ModelKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Mlp, Self::Linear, Self::Fm, Self::Mf];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mlp => "mlp",
            Self::Linear => "linear",
            Self::Fm => "fm",
            Self::Mf => "mf",
        }
    }

    /// A linear model for sparse files, and a network for tables and dense arrays. Rows that were
    /// converted for matrix factorization get that.
    pub fn default_for(input: &Input) -> Self {
        if input.pair.is_some() {
            Self::Mf
        } else if input.sparse && input.columns.is_empty() {
            Self::Linear
        } else {
            Self::Mlp
        }
    }
}

/// A trained model of any kind.
#[derive(Debug)]
pub enum Model {
    /// A multilayer perceptron.
    Mlp(Mlp),
    /// A linear model.
    Linear(Linear),
    /// A factorization machine, which matrix factorization is too.
    Fm(Fm),
}

/// Applies one expression to whichever model is inside.
macro_rules! with_model {
    ($any:expr, $model:ident => $body:expr) => {
        match $any {
            Model::Mlp($model) => $body,
            Model::Linear($model) => $body,
            Model::Fm($model) => $body,
        }
    };
}

impl Model {
    /// The features that a row must have.
    pub fn inputs(&self) -> usize {
        with_model!(self, model => model.inputs())
    }

    /// The predictions for each row.
    pub fn outputs(&self) -> usize {
        with_model!(self, model => model.outputs())
    }

    /// The loss that it was trained with.
    pub fn loss(&self) -> Loss {
        with_model!(self, model => model.loss())
    }

    /// [`outputs`](Self::outputs) predictions for each row, as its [`Loss`] defines them.
    ///
    /// # Errors
    /// If the rows have another width, or a value that is not finite.
    pub fn predict(&self, rows: Rows<'_>, threads: Option<usize>) -> asvrg::Result<Vec<f64>> {
        with_model!(self, model => model.predict(rows, threads))
    }
}
