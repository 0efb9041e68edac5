//! The columns of the training table that the user has named, and what for.

use crate::data_file::Data;
use crate::encoder::{Learner, Plan};
use crate::error::{Error, Result, listed, quoted};
use crate::examples::DataSource;
use crate::model::ModelKind;
use crate::schema::{Pair, Role};
use crate::table::Table;
use crate::training::TrainingChoices;

#[derive(Default)]
pub(crate) struct Named {
    plans: Vec<Plan>,
    pub targets: Vec<usize>,
    pub weight: Option<usize>,
    pair: Option<Pair>,
}

impl Named {
    pub(crate) fn of(
        data: &Data,
        source: &DataSource<'_>,
        choices: &TrainingChoices<'_>,
    ) -> Result<Self> {
        match data {
            Data::Table(table) => Self::find(table, table.filled_width(), source, choices),
            _ => Self::nothing(source, choices),
        }
    }

    pub(crate) fn learner<'a>(
        self,
        source: &DataSource<'a>,
        choices: &TrainingChoices<'_>,
    ) -> Learner<'a> {
        Learner {
            plans: self.plans,
            pair: self.pair,
            date_format: source.options.date_format.as_deref(),
            scale: choices.scale,
            centre: !choices.no_intercept,
            prefer_sparse: matches!(choices.model, Some(ModelKind::Fm | ModelKind::Mf)),
            threads: source.options.threads(),
        }
    }

    /// Refuses the choices that would otherwise have no effect on a file that is not a table.
    fn nothing(source: &DataSource<'_>, choices: &TrainingChoices<'_>) -> Result<Self> {
        let remedy = if !source.targets.is_empty() {
            "drop --target: LIBSVM has its labels in each line, and other files need --labels FILE"
        } else if choices.weight_column.is_some() {
            "give the weights with --weights FILE"
        } else if choices.is_recommender() || choices.user.or(choices.item).is_some() {
            "give users, items and ratings as CSV or Parquet, or use --model fm"
        } else if !choices.categorical.is_empty() || !choices.ignore.is_empty() {
            "drop --categorical and --ignore"
        } else {
            return Ok(Self::default());
        };
        let problem = format!("only a table has named columns; {remedy}");
        Err(Error::content(source.path, problem))
    }

    /// `filled_width` is that of the whole file, of which `table` may be a part.
    pub(crate) fn find(
        table: &Table,
        filled_width: usize,
        source: &DataSource<'_>,
        choices: &TrainingChoices<'_>,
    ) -> Result<Self> {
        let refuse = |problem: String| Error::content(table.path(), problem);
        let optional = |name: Option<&str>| name.map(|name| table.column(name)).transpose();
        let mut targets = table.columns(source.targets)?;
        let (weight, user, item) = (
            optional(choices.weight_column)?,
            optional(choices.user)?,
            optional(choices.item)?,
        );

        let given_twice = |column: usize| {
            refuse(format!(
                "{} is given twice; a column can have one use",
                quoted(&table.names()[column])
            ))
        };
        if let Some(column) = user.filter(|_| user == item) {
            return Err(given_twice(column));
        }
        let mut plans = vec![Plan::Detect; table.names().len()];
        let given = [
            (targets.clone(), Plan::Settled(Role::Target)),
            (weight.into_iter().collect(), Plan::Settled(Role::Weight)),
            (
                listed_columns(table, choices.ignore)?,
                Plan::Settled(Role::Ignored),
            ),
            (
                listed_columns(table, choices.categorical)?,
                Plan::Categorical,
            ),
            (user.into_iter().chain(item).collect(), Plan::Categorical),
        ];
        for (columns, plan) in given {
            for column in columns {
                let is_harmless = plans[column] == plan && plan != Plan::Settled(Role::Target);
                if plans[column] != Plan::Detect && !is_harmless {
                    return Err(given_twice(column));
                }
                plans[column] = plan.clone();
            }
        }
        let last_named = plans.iter().rposition(|plan| *plan != Plan::Detect);
        plans.truncate(filled_width.max(last_named.map_or(0, |last| last + 1)));

        let needs_target = source.labels.is_none() && targets.is_empty();
        let mut pair = None;
        if choices.is_recommender() {
            let is_free = |&column: &usize| {
                !matches!(plans[column], Plan::Settled(_)) && ![user, item].contains(&Some(column))
            };
            let mut free = table.data_columns().into_iter().filter(is_free);
            let (Some(user), Some(item)) =
                (user.or_else(|| free.next()), item.or_else(|| free.next()))
            else {
                return Err(refuse(
                    "matrix factorization needs a column of users and one of items".into(),
                ));
            };
            targets.extend(free.next().filter(|_| needs_target));
            for (column, plan) in plans.iter_mut().enumerate() {
                if column == user || column == item {
                    *plan = Plan::Categorical;
                } else if needs_target && targets.contains(&column) {
                    *plan = Plan::Settled(Role::Target);
                } else if !matches!(plan, Plan::Settled(_)) {
                    *plan = Plan::Settled(Role::Ignored);
                }
            }
            pair = Some(Pair { user, item });
        }
        if needs_target && targets.is_empty() {
            return Err(refuse(format!(
                "name the column to predict with --target; the columns are {}",
                listed(table.names())
            )));
        }
        Ok(Self {
            plans,
            targets,
            weight,
            pair,
        })
    }
}

/// The columns in lists such as `flight,hour`. A name that has a comma of its own is found too.
fn listed_columns(table: &Table, lists: &[String]) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for list in lists {
        match table.column(list) {
            Ok(column) => columns.push(column),
            Err(_) => columns.extend(table.columns(list.split(','))?),
        }
    }
    Ok(columns)
}
