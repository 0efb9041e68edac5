//! What the shards hold, in all.

use serde::{Deserialize, Serialize};

use super::message::{add_each, merge_each};
use crate::data::{Design, Recoding, Terms, measure};
use crate::parallel::Team;
use crate::{ClassWeights, Dataset, Error, Loss, Matrix, Result, Rows, Targets};

/// What all shards must have in common.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Form {
    pub columns: usize,
    pub is_sparse: bool,
    pub loss: Loss,
    pub outputs: usize,
    /// If each row has one.
    pub classes: Option<usize>,
}

impl Form {
    pub fn of(data: &Dataset) -> Self {
        Self {
            columns: data.rows.columns(),
            is_sparse: matches!(data.rows, Rows::Sparse(_)),
            loss: data.targets.loss(),
            outputs: data.targets.outputs(),
            classes: match data.targets {
                Targets::Classes { classes, .. } => Some(classes),
                _ => None,
            },
        }
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.is_sparse { "sparse" } else { "dense" };
        write!(f, "{} {kind} columns and ", self.columns)?;
        match self.classes {
            Some(classes) => write!(f, "{classes} classes"),
            None => write!(f, "{} {} outputs", self.outputs, self.loss),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Census {
    pub form: Form,
    pub shards: usize,
    pub most_threads: usize,
    /// The rows that have any weight, and their weight: for each class, or as one class.
    class_rows: Vec<usize>,
    class_weights: Vec<f64>,
    /// Each dense column's least and greatest value.
    pub ranges: Vec<(f64, f64)>,
    /// Whether any row uses each sparse column.
    used: Vec<bool>,
}

impl Census {
    pub fn of(data: &Dataset, team: &Team) -> Result<Self> {
        let labels = match data.targets {
            Targets::Classes { labels, .. } => labels,
            _ => &[],
        };
        let form = Form::of(data);
        let mut class_rows = vec![0; form.classes.unwrap_or(1)];
        let mut class_weights = vec![0.0; class_rows.len()];
        for row in 0..data.rows.rows() {
            let class = labels.get(row).map_or(0, |&label| label as usize);
            let weight = data.weights.map_or(1.0, |weights| weights[row]);
            class_rows[class] += usize::from(weight > 0.0);
            class_weights[class] += weight;
        }
        let (mut ranges, mut used) = (Vec::new(), Vec::new());
        if let Rows::Dense(matrix) = data.rows {
            let scaled = |(low, high)| (low * matrix.scale, high * matrix.scale);
            ranges.extend(matrix.ranges(team)?.into_iter().map(scaled));
        } else {
            let design = Design::new(data.rows, &Recoding::default());
            let usage = measure(&design, &Terms::uniform(data.rows.rows()), team)?;
            used.extend(usage.iter().map(|usage| usage.count > 0));
        }
        Ok(Self {
            form,
            shards: 1,
            most_threads: team.threads(),
            class_rows,
            class_weights,
            ranges,
            used,
        })
    }

    pub fn add(&mut self, other: Self) -> Result<()> {
        if self.form != other.form {
            return Err(Error::Data(format!(
                "one shard has {}, but another has {}",
                self.form, other.form
            )));
        }
        self.shards += other.shards;
        self.most_threads = self.most_threads.max(other.most_threads);
        add_each(&mut self.class_rows, other.class_rows)?;
        add_each(&mut self.class_weights, other.class_weights)?;
        merge_each(&mut self.used, other.used, |used, other| *used |= other)?;
        merge_each(&mut self.ranges, other.ranges, |range, (low, high)| {
            *range = (range.0.min(low), range.1.max(high))
        })
    }

    pub fn rows(&self) -> usize {
        self.class_rows.iter().sum()
    }

    /// Of the rows themselves, whatever their classes count.
    pub fn total_weight(&self) -> f64 {
        self.class_weights.iter().sum()
    }

    /// The weight of each class, if they differ, and then that of the mean row.
    pub fn weigh(&self, wanted: &ClassWeights) -> Result<(Option<Vec<f64>>, f64)> {
        // One row for each class stands for all of them.
        let labels: Vec<u32> = (0..self.class_rows.len() as u32).collect();
        let (values, total) = (vec![0.0; labels.len()], self.total_weight());
        let targets = match self.form.classes {
            Some(classes) => Targets::Classes {
                labels: &labels,
                classes,
            },
            None => Targets::Values {
                values: &values,
                outputs: 1,
            },
        };
        let summary = Dataset {
            weights: Some(&self.class_weights),
            ..Dataset::new(Matrix::new(&values, 1)?, targets)?
        };
        let factors = wanted.resolve(&summary)?;
        Terms::all(&summary, factors.as_deref())?.require_two_classes(&summary)?;
        let Some(factors) = factors else {
            return Ok((None, total / self.rows() as f64));
        };
        let (mut rows, mut weight) = (0, 0.0);
        for (class, factor) in factors
            .iter()
            .enumerate()
            .filter(|(_, factor)| **factor > 0.0)
        {
            rows += self.class_rows[class];
            weight += factor * self.class_weights[class];
        }
        Ok((Some(factors), weight / rows as f64))
    }

    /// The sparse columns in use, if leaving out the others makes messages much shorter.
    pub fn kept_columns(&self) -> Option<Vec<u32>> {
        let used = self.used.iter().zip(0..).filter(|(used, _)| **used);
        let kept: Vec<u32> = used.map(|(_, column)| column).collect();
        (1..self.used.len() / 2)
            .contains(&kept.len())
            .then_some(kept)
    }
}
