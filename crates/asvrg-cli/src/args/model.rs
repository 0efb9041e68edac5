//! The arguments that shape the model. The library holds the defaults and checks the values.

use anyhow::{Result, ensure};
use asvrg::{Activation, ClassWeights, FmConfig, LinearConfig, Loss, MlpConfig, Prediction};
use asvrg_io::{Input, ModelConfig, ModelKind, Task, TrainingChoices};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::one_of;

#[derive(Args, Serialize)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// A network, a linear model, a factorization machine or matrix factorization [default:
    /// linear for LIBSVM and NPZ, mf with --user or --item, otherwise mlp]
    #[arg(long, value_parser = one_of(&ModelKind::ALL, ModelKind::name))]
    #[serde(skip)]
    model: Option<ModelKind>,

    /// mlp: the sizes of the hidden layers, such as 100,100 [default: 100]
    #[arg(long, value_name = "SIZES", value_delimiter = ',')]
    hidden: Option<Vec<usize>>,

    /// mlp: the function that follows each hidden layer [default: relu]
    #[arg(long, value_parser = one_of(Activation::ALL, Activation::name))]
    activation: Option<Activation>,

    /// mlp: the chance that a hidden unit is dropped in training
    #[arg(long, value_name = "P")]
    dropout: Option<f64>,

    /// linear: the loss [default: that of the task]
    #[arg(long, value_parser = one_of(Loss::ALL, Loss::name))]
    loss: Option<Loss>,

    /// linear: where the huber loss turns linear [default: from the spread of the target]
    #[arg(long, value_name = "δ")]
    huber_delta: Option<f64>,

    /// linear: the penalty λ‖w‖₁, which sets weights to exactly zero
    #[arg(long, value_name = "λ")]
    l1: Option<f64>,

    /// linear: fit no bias
    #[arg(long)]
    no_intercept: bool,

    /// linear: keep every weight at zero or above
    #[arg(long)]
    non_negative: bool,

    /// fm, mf: the factors of each feature [default: 16]
    #[arg(long, value_name = "K")]
    rank: Option<usize>,

    /// The column of users' ids [default for mf: the first]
    #[arg(long, value_name = "COLUMN")]
    #[serde(skip)]
    user: Option<String>,

    /// The column of items' ids [default for mf: the second]
    #[arg(long, value_name = "COLUMN")]
    #[serde(skip)]
    item: Option<String>,

    /// The penalty in the objective, mean loss + λ‖w‖²/2; biases are free [default: chosen]
    #[arg(long, value_name = "λ")]
    l2: Option<f64>,

    /// How much each class counts [default: equal]
    #[arg(long, value_enum, value_name = "RULE")]
    class_weight: Option<ClassWeightRule>,

    /// mlp, fm, mf: the share of the rows to hold out for early stopping; 0 trains on all
    #[arg(long, value_name = "FRACTION", conflicts_with = "validation")]
    holdout: Option<f64>,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
enum ClassWeightRule {
    /// Every row counts the same
    Equal,
    /// Every class counts the same, however rare
    Balanced,
}

impl ModelArgs {
    /// The kind of model, if it does not depend on the data.
    fn given_kind(&self) -> Option<ModelKind> {
        self.model
            .or((self.user.is_some() || self.item.is_some()).then_some(ModelKind::Mf))
    }

    /// Checks all that can be checked before any data is read.
    pub fn validate(&self) -> Result<()> {
        match self.given_kind() {
            Some(kind) => self.config_for(kind).map(drop),
            None => ModelKind::ALL
                .into_iter()
                .try_for_each(|kind| Ok(self.unchecked(kind).validate()?)),
        }
    }

    /// What the model asks of the reading of its data.
    pub fn choices(&self) -> TrainingChoices<'_> {
        TrainingChoices {
            model: self.given_kind(),
            no_intercept: self.no_intercept,
            task: match self.loss.map(Loss::prediction) {
                Some(Prediction::Value) => Some(Task::Regression),
                Some(Prediction::Rate) => Some(Task::Poisson),
                Some(Prediction::Distribution) => Some(Task::Classification),
                _ => None,
            },
            user: self.user.as_deref(),
            item: self.item.as_deref(),
            ..TrainingChoices::default()
        }
    }

    /// The kind of model and the library's settings for it.
    pub fn config(&self, input: &Input) -> Result<(ModelKind, ModelConfig)> {
        let kind = self
            .given_kind()
            .unwrap_or_else(|| ModelKind::default_for(input));
        Ok((kind, self.config_for(kind)?))
    }

    /// Refuses an option that the model would ignore.
    fn config_for(&self, kind: ModelKind) -> Result<ModelConfig> {
        use ModelKind::{Fm, Linear, Mf, Mlp};
        let options: [(_, _, &[ModelKind]); 9] = [
            ("--hidden", self.hidden.is_some(), &[Mlp]),
            ("--activation", self.activation.is_some(), &[Mlp]),
            ("--dropout", self.dropout.is_some(), &[Mlp]),
            ("--loss", self.loss.is_some(), &[Linear]),
            ("--l1", self.l1.is_some_and(|l1| l1 != 0.0), &[Linear]),
            ("--no-intercept", self.no_intercept, &[Linear]),
            ("--non-negative", self.non_negative, &[Linear]),
            ("--rank", self.rank.is_some(), &[Fm, Mf]),
            (
                "--holdout",
                self.holdout.is_some_and(|share| share != 0.0),
                &[Mlp, Fm, Mf],
            ),
        ];
        for (option, is_given, kinds) in options {
            let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
            ensure!(
                !is_given || kinds.contains(&kind),
                "{option} needs --model {}, and the model is {}",
                names.join(" or "),
                kind.name()
            );
        }
        ensure!(
            self.huber_delta.is_none() || self.loss.is_some_and(Loss::has_width),
            "--huber-delta needs --loss huber"
        );
        let config = self.unchecked(kind);
        config.validate()?;
        Ok(config)
    }

    fn unchecked(&self, kind: ModelKind) -> ModelConfig {
        let class_weights = match self.class_weight {
            None | Some(ClassWeightRule::Equal) => ClassWeights::Equal,
            Some(ClassWeightRule::Balanced) => ClassWeights::Balanced,
        };
        let (l2, holdout) = (self.l2, self.holdout);
        match kind {
            ModelKind::Mlp => {
                let default = MlpConfig::default();
                ModelConfig::Mlp(MlpConfig {
                    hidden: self.hidden.clone().unwrap_or(default.hidden),
                    activation: self.activation.unwrap_or(default.activation),
                    dropout: self.dropout.unwrap_or(default.dropout),
                    l2,
                    class_weights,
                    holdout,
                })
            }
            ModelKind::Linear => ModelConfig::Linear(LinearConfig {
                penalised_intercept: None,
                loss: self.loss,
                l1: self.l1.unwrap_or(0.0),
                intercept: !self.no_intercept,
                non_negative: self.non_negative,
                l2,
                class_weights,
                huber_delta: self.huber_delta,
            }),
            ModelKind::Fm | ModelKind::Mf => {
                let default = FmConfig::default();
                ModelConfig::Fm(FmConfig {
                    rank: self.rank.unwrap_or(default.rank),
                    l2,
                    class_weights,
                    holdout,
                })
            }
        }
    }
}
