//! How the columns of a later table line up with those of the training data.

use crate::error::{Error, Result, counted};
use crate::schema::{Input, Role};
use crate::table::Table;

pub(crate) struct Lineup<'a> {
    table: &'a Table,
    input: &'a Input,
    by: By,
}

enum By {
    /// Both have a header.
    Name,
    /// The columns are those of the training table, in the same order.
    TrainingOrder,
    /// These columns are the features, in order.
    FeatureOrder(Vec<usize>),
}

impl<'a> Lineup<'a> {
    /// `targets` are columns already known not to be features.
    pub(crate) fn new(table: &'a Table, input: &'a Input, targets: &[usize]) -> Result<Self> {
        if table.has_header && input.header {
            return Ok(Self {
                table,
                input,
                by: By::Name,
            });
        }
        let (trained, in_training) = (input.columns.len(), feature_positions(input));
        let needed = if trained == 0 {
            input.features
        } else {
            in_training.len()
        };
        // Blank columns at the end may be missing cells, or the trace of a final delimiter.
        let (filled, width) = (table.filled_width(), table.names().len());
        let others = |width| {
            (0..width).filter(|column| !targets.contains(column) && !table.is_index(*column))
        };
        let features: Vec<usize> = others(width).take(needed).collect();
        let only_features = features.len() == needed && others(filled).count() <= needed;
        let as_trained =
            targets.is_empty() && !table.is_index(0) && (filled..=width).contains(&trained);

        let by = match (only_features, as_trained) {
            (true, true) if features != in_training => {
                let problem = "with no header, the empty cells that end the rows could be missing \
                               values or no column at all; add a header";
                return Err(Error::content(table.path(), problem));
            }
            (_, true) => By::TrainingOrder,
            (true, false) => By::FeatureOrder(features),
            (false, false) => {
                let or_all = if trained > needed {
                    format!(", or all {trained} columns of the training file")
                } else {
                    String::new()
                };
                let problem = format!(
                    "with no names to match the columns by, expected {}{or_all}, found {}",
                    counted(needed, "feature"),
                    counted(others(filled).count(), "column")
                );
                return Err(Error::content(table.path(), problem));
            }
        };
        Ok(Self { table, input, by })
    }

    /// The columns that the model reads, in its order.
    pub(crate) fn features(&self) -> Result<Vec<usize>> {
        match &self.by {
            By::Name => self
                .table
                .columns(self.input.feature_columns().map(|(column, _)| &column.name)),
            By::TrainingOrder => Ok(feature_positions(self.input)),
            By::FeatureOrder(columns) => Ok(columns.clone()),
        }
    }

    /// The columns that were the targets in training, if there were such and this table can have them.
    pub(crate) fn targets(&self, names: &[String]) -> Result<Option<Vec<usize>>> {
        let position = |name: &String| {
            (self.input.columns.iter())
                .position(|column| column.role == Role::Target && column.name == *name)
        };
        let in_training: Option<Vec<usize>> = names.iter().map(position).collect();
        match self.by {
            By::Name => in_training.map(|_| self.table.columns(names)).transpose(),
            By::TrainingOrder => Ok(in_training),
            By::FeatureOrder(_) => Ok(None),
        }
    }
}

pub(crate) fn feature_positions(input: &Input) -> Vec<usize> {
    (0..input.columns.len())
        .filter(|&column| input.columns[column].role.is_feature())
        .collect()
}
