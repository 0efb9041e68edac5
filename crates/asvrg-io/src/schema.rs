//! What a model's inputs and outputs mean. These types are stored in the model file, so their
//! serialised names are part of its format.

use std::collections::HashSet;
use std::ops::Range;

use asvrg::{Loss, Prediction};
use serde::{Deserialize, Serialize};

use crate::limits::MOST_FEATURES;
use crate::table::date::DateSpelling;
use crate::table::number::parse_number;
use crate::target::key;

/// All that training settled about the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// How a file becomes the model's input.
    pub input: Input,
    /// What the model predicts.
    pub target: Target,
}

/// How a file becomes the model's input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// Numbers in a row of input.
    pub features: usize,
    /// Multiplies every feature, whatever type of file it comes from.
    pub scale: f64,
    /// Whether the model was trained on sparse rows.
    pub sparse: bool,
    /// After training on LIBSVM, the index of the first feature.
    pub index_base: Option<u32>,
    /// Whether the names of `columns` come from a header, or are only positions.
    pub header: bool,
    /// Every column of the training table, in order. Empty after training on any other file.
    pub columns: Vec<Column>,
    /// For a recommender, its two columns.
    pub pair: Option<Pair>,
}

/// Positions in [`Input::columns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pair {
    /// Of the users' ids.
    pub user: usize,
    /// Of the items' ids.
    pub item: usize,
}

impl Input {
    /// For rows that are used as they stand.
    pub(crate) fn plain(features: usize, scale: f64, sparse: bool) -> Self {
        Self {
            features,
            scale,
            sparse,
            index_base: None,
            header: false,
            columns: Vec::new(),
            pair: None,
        }
    }

    /// The table columns that the model reads, in order, each with the features that it becomes.
    pub fn feature_columns(&self) -> impl Iterator<Item = (&Column, Range<usize>)> {
        let mut end = 0;
        self.columns
            .iter()
            .filter(|column| column.role.is_feature())
            .map(move |column| {
                let start = end;
                end += column.role.width();
                (column, start..end)
            })
    }

    /// What a feature stands for, such as `city=Paris`.
    pub fn feature_name(&self, feature: usize) -> String {
        let found = self
            .feature_columns()
            .find(|(_, features)| features.contains(&feature));
        let Some((Column { name, role }, features)) = found else {
            return (feature + self.index_base.unwrap_or(0) as usize).to_string();
        };
        match (role, feature - features.start) {
            (Role::Category { values }, position) => format!("{name}={}", values[position]),
            (_, 0) => name.clone(),
            (Role::Date(date), position) if position >= date.trend.width() => {
                let cycles = ["weekday", "month", "hour"].into_iter().zip(date.cycles());
                let mut names = cycles.flat_map(|(cycle, values)| {
                    values
                        .iter()
                        .map(move |value| format!("{name} {cycle}={value}"))
                });
                names.nth(position - date.trend.width()).unwrap_or_default()
            }
            _ => format!("{name} missing"),
        }
    }

    /// Whether the encoder can rely on this description, which a damaged file may have given.
    pub(crate) fn is_consistent(&self) -> bool {
        let is_category = |position: usize| {
            matches!(
                self.columns.get(position),
                Some(Column {
                    role: Role::Category { .. },
                    ..
                })
            )
        };
        let is_sorted = |column: &Column| match &column.role {
            Role::Category { values } => values.is_sorted_by(|a, b| a < b),
            _ => true,
        };
        let width = self
            .feature_columns()
            .last()
            .map_or(0, |(_, features)| features.end);
        (1..=MOST_FEATURES).contains(&self.features)
            && (self.columns.is_empty() || (width == self.features && self.scale == 1.0))
            && self.columns.iter().all(is_sorted)
            && self.index_base.is_none_or(|base| base <= 1)
            && self.pair.is_none_or(|Pair { user, item }| {
                user != item && is_category(user) && is_category(item)
            })
    }
}

/// A column of the training table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// From the header or, without one, the position counted from 1.
    pub name: String,
    /// What it was used for.
    #[serde(flatten)]
    pub role: Role,
}

/// What a column is used for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Role {
    /// A quantity.
    Number(Numeric),
    /// One feature for each value, which is 1 in the rows that have it.
    Category {
        /// In the order of their bytes.
        values: Vec<String>,
    },
    /// A date, a time of day, or both.
    Date(Date),
    /// Something to predict.
    Target,
    /// The weight of each training row.
    Weight,
    /// Nothing.
    Ignored,
}

impl Role {
    /// The name in the model file.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Number(_) => "number",
            Self::Category { .. } => "category",
            Self::Date(_) => "date",
            Self::Target => "target",
            Self::Weight => "weight",
            Self::Ignored => "ignored",
        }
    }

    /// Whether the model reads such a column.
    pub fn is_feature(&self) -> bool {
        !matches!(self, Self::Target | Self::Weight | Self::Ignored)
    }

    /// The number of features that the column becomes.
    pub fn width(&self) -> usize {
        match self {
            Self::Number(numeric) => numeric.width(),
            Self::Category { values } => values.len(),
            Self::Date(date) => {
                date.trend.width() + date.cycles().map(<[u8]>::len).iter().sum::<usize>()
            }
            Self::Target | Self::Weight | Self::Ignored => 0,
        }
    }
}

/// A number x becomes the feature (x − `offset`)·`scale`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Numeric {
    /// The training mean or, beside gross outliers, the median. It stands in for a missing cell.
    pub mean: f64,
    /// The mean again, or 0 for a model without an intercept.
    pub offset: f64,
    /// 0 for a constant column.
    pub scale: f64,
    /// Whether a second feature follows, which is 1 where the cell is missing.
    pub flag: bool,
    /// How training wrote the numbers, and so later files must: with `%` or a currency sign, or
    /// plainly, which is `1`. `None` if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<char>,
}

impl Numeric {
    pub(crate) fn width(&self) -> usize {
        1 + usize::from(self.flag)
    }
}

/// A date becomes a trend, then one feature for each listed weekday, month and hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Date {
    /// Of the seconds since 1970.
    #[serde(flatten)]
    pub trend: Numeric,
    /// Monday is 1.
    pub weekdays: Vec<u8>,
    /// January is 1.
    pub months: Vec<u8>,
    /// From 0 to 23.
    pub hours: Vec<u8>,
    /// How the training file wrote them.
    #[serde(flatten)]
    pub spelling: DateSpelling,
}

impl Date {
    pub(crate) fn cycles(&self) -> [&[u8]; 3] {
        [&self.weekdays, &self.months, &self.hours]
    }
}

/// What a model predicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The kind of prediction.
    pub task: Task,
    /// One name for each target column. An array's columns are numbered from 0.
    pub names: Vec<String>,
    /// For classification, the labels as the training file spelled them; otherwise empty.
    pub classes: Vec<String>,
}

impl Target {
    /// The scores that a model gives each row. Two classes need only one.
    pub fn outputs(&self) -> usize {
        match (self.task, self.classes.len()) {
            (Task::Classification, 2) => 1,
            (Task::Classification, classes) => classes,
            _ => self.names.len(),
        }
    }

    /// Whether a model with this loss and number of outputs predicts this target.
    pub(crate) fn suits(&self, loss: Loss, outputs: usize) -> bool {
        let has_classes = self.names.len() == 1 && self.classes.len() >= 2;
        let loss_suits = match (self.task, loss.prediction()) {
            (Task::Classification, Prediction::Probability) => has_classes && outputs == 1,
            (Task::Classification, Prediction::Distribution) => has_classes && outputs > 1,
            (Task::Classification, Prediction::Margin) => has_classes,
            (Task::Multilabel, Prediction::Probability | Prediction::Margin)
            | (Task::Regression, Prediction::Value)
            | (Task::Poisson, Prediction::Rate) => self.classes.is_empty(),
            _ => false,
        };
        loss_suits && outputs == self.outputs()
    }

    /// The classes as numbers, if each is another one. `1`, `+1` and `1.0` are then the same class.
    pub(crate) fn numeric_classes(&self) -> Option<Vec<f64>> {
        let mut seen = HashSet::new();
        let number = |label: &String| parse_number(label).filter(|&y| seen.insert(key(y)));
        self.classes.iter().map(number).collect()
    }
}

/// The kind of prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// One class of several.
    Classification,
    /// One or more real values.
    Regression,
    /// Several answers, each 0 or 1.
    Multilabel,
    /// The expected values of one or more counts.
    Poisson,
}

impl Task {
    /// Every task.
    pub const ALL: [Self; 4] = [
        Self::Classification,
        Self::Regression,
        Self::Multilabel,
        Self::Poisson,
    ];

    /// The name on the command line and in the model file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Classification => "classification",
            Self::Regression => "regression",
            Self::Multilabel => "multilabel",
            Self::Poisson => "poisson",
        }
    }
}
