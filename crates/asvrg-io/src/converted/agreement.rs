//! A converted file is encoded already, so whatever it is used with has to agree with it.

use super::Converted;
use crate::error::{Error, Result};
use crate::examples::{DataSource, Examples, Features};
use crate::model::ModelKind;
use crate::schema::{Input, Role, Schema, Target};
use crate::table::normalised;
use crate::training::TrainingChoices;

impl Converted {
    /// The rows to train on. An option may repeat what `convert` was told, but not change it.
    pub(crate) fn for_training(
        self,
        source: &DataSource<'_>,
        choices: &TrainingChoices<'_>,
    ) -> Result<(Schema, Examples)> {
        self.require_own_targets(source)?;
        let Schema { input, target } = &self.schema;
        let position = |name: &str| {
            let name = normalised(name);
            (input.columns.iter()).position(|column| normalised(&column.name) == name)
        };
        let has_role = |name: &str, role| {
            position(name).is_some_and(|column| input.columns[column].role.name() == role)
        };
        let have_role = |lists: &[String], role| {
            (lists.iter()).all(|list| {
                has_role(list, role) || list.split(',').all(|name| has_role(name, role))
            })
        };
        let is_id = |name: Option<&str>, of_pair: Option<usize>| {
            name.is_none_or(|name| {
                has_role(name, "category")
                    && of_pair.is_none_or(|column| position(name) == Some(column))
            })
        };
        let numerics = || {
            input
                .columns
                .iter()
                .filter_map(|column| match &column.role {
                    Role::Number(numeric) => Some((numeric, true)),
                    Role::Date(date) => Some((&date.trend, false)),
                    _ => None,
                })
        };
        let has_scale = |scale: f64| match input.columns.is_empty() {
            true => input.scale == scale,
            false => numerics().all(|(numeric, is_number)| !is_number || numeric.scale == scale),
        };
        let is_centred = numerics().any(|(numeric, _)| numeric.offset != 0.0);
        let task = format!(
            "--task {}",
            choices.given_task().unwrap_or(target.task).name()
        );
        let agreements = [
            (
                "--model mf",
                choices.model != Some(ModelKind::Mf) || input.pair.is_some(),
            ),
            (
                &task,
                choices.given_task().is_none_or(|task| task == target.task),
            ),
            ("--categorical", have_role(choices.categorical, "category")),
            ("--ignore", have_role(choices.ignore, "ignored")),
            (
                "--user",
                is_id(choices.user, input.pair.map(|pair| pair.user)),
            ),
            (
                "--item",
                is_id(choices.item, input.pair.map(|pair| pair.item)),
            ),
            (
                "--weight",
                choices
                    .weight_column
                    .is_none_or(|name| has_role(name, "weight")),
            ),
            ("--weights", choices.weights_file.is_none()),
            ("--scale", choices.scale.is_none_or(has_scale)),
            (
                "--index-base",
                source
                    .options
                    .index_base
                    .is_none_or(|base| input.index_base == Some(base)),
            ),
            ("--no-intercept", !(choices.no_intercept && is_centred)),
        ];
        match agreements.into_iter().find(|(_, agrees)| !agrees) {
            Some((option, _)) => Err(self.settled(option)),
            None => Ok((self.schema, self.examples)),
        }
    }

    /// The rows to score a model of this `schema` on.
    pub(crate) fn for_scoring(self, source: &DataSource<'_>, schema: &Schema) -> Result<Examples> {
        self.require_own_targets(source)?;
        let meaning = |target: &Target| (target.task, target.names.len(), target.classes.clone());
        let (own, other) = (&self.schema.target, &schema.target);
        // Of several targets with names, the order matters.
        let is_named = |schema: &Schema| schema.input.header && schema.target.names.len() > 1;
        if meaning(own) != meaning(other)
            || (is_named(&self.schema) && is_named(schema) && own.names != other.names)
        {
            return Err(self.unlike("targets"));
        }
        self.require_input(&schema.input)?;
        Ok(Examples {
            weights: None,
            ..self.examples
        })
    }

    /// The rows to predict for, by a model with this `input`.
    pub(crate) fn for_prediction(self, input: &Input) -> Result<Features> {
        self.require_input(input).map(|()| self.examples.features)
    }

    fn require_input(&self, model: &Input) -> Result<()> {
        let own = &self.schema.input;
        let bases = own.index_base.zip(model.index_base);
        let agrees = (own.features, own.scale) == (model.features, model.scale)
            && bases.is_none_or(|(own, model)| own == model)
            && own.feature_columns().eq(model.feature_columns());
        agrees.then_some(()).ok_or_else(|| self.unlike("features"))
    }

    fn require_own_targets(&self, source: &DataSource<'_>) -> Result<()> {
        let names = |names: &[String]| Vec::from_iter(names.iter().map(|name| normalised(name)));
        if source.labels.is_some() {
            Err(self.settled("--labels"))
        } else if source.targets.is_empty()
            || names(source.targets) == names(&self.schema.target.names)
        {
            Ok(())
        } else {
            Err(self.settled("--target"))
        }
    }

    fn settled(&self, option: &str) -> Error {
        let problem = format!(
            "the rows of a converted file are encoded already; give {option} to asvrg convert"
        );
        Error::content(self.examples.features.path(), problem)
    }

    fn unlike(&self, what: &str) -> Error {
        let problem = format!(
            "its {what} are not encoded as those of the training rows; use the original file, or \
             convert that with --like and the model or the converted training file"
        );
        Error::content(self.examples.features.path(), problem)
    }
}
