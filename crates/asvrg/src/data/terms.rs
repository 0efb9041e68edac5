//! From rows to the terms of a finite sum: weights, and rows held out.

use std::iter::repeat_n;

use super::{Dataset, Targets};
use crate::error::require;
use crate::random::Key;
use crate::{Error, Result};

/// How much each class counts, on top of any row weights.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ClassWeights {
    /// Every row counts alike.
    #[default]
    Equal,
    /// Every class counts alike, however many rows it has.
    Balanced,
    /// One weight for each class.
    Given(Vec<f64>),
}

impl ClassWeights {
    /// One weight for each class of `data`, or `None` if they are equal.
    pub(crate) fn resolve(&self, data: &Dataset) -> Result<Option<Vec<f64>>> {
        match (self, data.targets) {
            (Self::Equal, _) => Ok(None),
            (Self::Balanced, Targets::Classes { labels, classes }) => {
                let mut totals = vec![0.0; classes];
                for (row, &label) in labels.iter().enumerate() {
                    totals[label as usize] += data.weights.map_or(1.0, |weights| weights[row]);
                }
                Ok(Some(
                    totals
                        .iter()
                        .map(|&t| if t > 0.0 { 1.0 / t } else { 0.0 })
                        .collect(),
                ))
            }
            (Self::Given(weights), Targets::Classes { classes, .. }) => {
                let valid = weights
                    .iter()
                    .all(|w| (0.0..=f64::from(f32::MAX)).contains(w));
                let expected = format!("{classes} finite numbers, none negative");
                let holds = valid && weights.len() == classes;
                require(
                    holds,
                    "class weights",
                    &expected,
                    format_args!("{weights:?}"),
                )?;
                Ok(Some(weights.clone()))
            }
            _ => Err(Error::Setting {
                name: "class weights",
                reason: "they need a target with one class for each row".into(),
            }),
        }
    }
}

/// For each term its row, and a weight that averages 1.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    len: usize,
    /// Empty when term i is row i.
    rows: Vec<u32>,
    /// Empty when all are 1.
    weights: Vec<f64>,
}

impl Terms {
    /// All rows of `data`.
    pub fn all(data: &Dataset, class_weights: Option<&[f64]>) -> Result<Self> {
        let len = data.rows.rows();
        match (data.weights, class_weights) {
            (None, None) => Ok(Self::uniform(len)),
            _ => Self::of_rows(0..len, data, class_weights),
        }
    }

    /// The sum of the weights of `data`'s rows, before they are brought to a mean of 1.
    pub fn total_weight(data: &Dataset, class_weights: Option<&[f64]>) -> f64 {
        let rows = 0..data.rows.rows();
        rows.map(|row| weight(data, class_weights, row)).sum()
    }

    /// The first `len` rows, each with a weight of 1.
    pub fn uniform(len: usize) -> Self {
        Self {
            len,
            rows: Vec::new(),
            weights: Vec::new(),
        }
    }

    /// The rows to train on, and about `fraction` of each class held out, if that is any.
    pub fn split(
        data: &Dataset,
        class_weights: Option<&[f64]>,
        fraction: f64,
        key: Key,
    ) -> Result<(Self, Option<Self>)> {
        if fraction == 0.0 {
            return Ok((Self::all(data, class_weights)?, None));
        }
        let (n, is_held) = (
            data.rows.rows(),
            hold_out(data, class_weights, fraction, key),
        );
        let part = |held: bool| {
            let rows = (0..n).filter(|&row| is_held[row] == held);
            Self::of_rows(rows, data, class_weights)
        };
        let held = is_held.contains(&true).then(|| part(true)).transpose()?;
        Ok((part(false)?, held))
    }

    /// As [`split`](Self::split), for a part of some larger data whose rows have the given `mean`
    /// weight. Either result may be empty, and its weights need not average 1.
    pub fn split_part(
        data: &Dataset,
        (class_weights, mean): (Option<&[f64]>, f64),
        fraction: f64,
        key: Key,
    ) -> (Self, Self) {
        let n = data.rows.rows();
        if fraction == 0.0 && is_unweighted(data, class_weights, mean) {
            return (Self::uniform(n), Self::uniform(0));
        }
        let is_held = hold_out(data, class_weights, fraction, key);
        let part = |held: bool| {
            let rows = (0..n).filter(|&row| is_held[row] == held);
            Self::relative_to(mean, rows, data, class_weights)
        };
        (part(false), part(true))
    }

    /// A heavy row becomes several terms and a weightless one none, so that uniform sampling
    /// meets no term above twice the mean weight and the step need not shrink. This at most
    /// doubles their number.
    fn of_rows(
        rows: impl Iterator<Item = usize> + Clone,
        data: &Dataset,
        class_weights: Option<&[f64]>,
    ) -> Result<Self> {
        let weights = rows.clone().map(|row| weight(data, class_weights, row));
        let (count, sum) = (weights.filter(|&weight| weight > 0.0))
            .fold((0, 0.0), |(n, sum), weight| (n + 1, sum + weight));
        if count == 0 {
            return Err(Error::Data("all weights are zero".into()));
        }
        let terms = Self::relative_to(sum / count as f64, rows, data, class_weights);
        let growth = terms.len as f64 / count as f64;
        Ok(terms.scaled(growth))
    }

    fn relative_to(
        mean: f64,
        taken: impl Iterator<Item = usize>,
        data: &Dataset,
        class_weights: Option<&[f64]>,
    ) -> Self {
        let weighted = taken.map(|row| (row as u32, weight(data, class_weights, row)));
        let mut rows = Vec::with_capacity(weighted.size_hint().1.unwrap_or(0));
        let mut weights = Vec::new();
        for (row, weight) in weighted.filter(|&(_, weight)| weight > 0.0) {
            let copies = (weight / mean).round().max(1.0);
            rows.extend(repeat_n(row, copies as usize));
            if !is_unweighted(data, class_weights, mean) {
                weights.extend(repeat_n(weight / mean / copies, copies as usize));
            }
        }
        Self {
            len: rows.len(),
            rows,
            weights,
        }
    }

    /// With every weight multiplied by `factor`.
    pub fn scaled(mut self, factor: f64) -> Self {
        if factor != 1.0 {
            self.weights.resize(self.len, 1.0);
            self.weights.iter_mut().for_each(|weight| *weight *= factor);
        }
        self
    }

    pub fn weight(&self) -> f64 {
        match self.weights.is_empty() {
            true => self.len as f64,
            false => self.weights.iter().sum(),
        }
    }

    /// Some of the terms, with the weights that they have here.
    pub fn select(&self, terms: &[usize]) -> Self {
        let selected = terms.iter().map(|&term| self.get(term));
        let (rows, weights) = selected.map(|(row, weight)| (row as u32, weight)).unzip();
        Self {
            len: terms.len(),
            rows,
            weights,
        }
    }

    /// The same terms, each with its weight times `factor(row)`, and so no longer 1 on average.
    pub fn reweighted(&self, mut factor: impl FnMut(usize) -> f64) -> Self {
        let weights = self.iter().map(|(row, weight)| weight * factor(row));
        Self {
            len: self.len,
            rows: self.rows.clone(),
            weights: weights.collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_weighted(&self) -> bool {
        !self.weights.is_empty()
    }

    /// The term's row and weight.
    #[inline(always)]
    pub fn get(&self, term: usize) -> (usize, f64) {
        (
            self.rows.get(term).map_or(term, |&row| row as usize),
            self.weights.get(term).copied().unwrap_or(1.0),
        )
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        (0..self.len).map(|term| self.get(term))
    }

    /// Refuses a classification whose terms are all of one class.
    pub fn require_two_classes(&self, data: &Dataset) -> Result<()> {
        let mut classes = self.iter().map_while(|(row, _)| class(data, row));
        match classes.next() {
            Some(first) if classes.all(|class| class == first) => Err(Error::Data(
                "the training rows have only one class; a classifier needs at least two".into(),
            )),
            _ => Ok(()),
        }
    }
}

/// Whether each row is among the `fraction` of its class that is held out.
fn hold_out(data: &Dataset, class_weights: Option<&[f64]>, fraction: f64, key: Key) -> Vec<bool> {
    let n = data.rows.rows();
    let mut is_held = vec![false; n];
    let mut owed = vec![0.0; data.targets.outputs() + 1];
    for row in (0..n).map(|i| key.shuffled(i, n)) {
        if weight(data, class_weights, row) > 0.0 {
            // Counting up to a whole row leaves the first rows of a rare class for training.
            let owed = &mut owed[class(data, row).unwrap_or(0)];
            *owed += fraction;
            if *owed >= 1.0 {
                *owed -= 1.0;
                is_held[row] = true;
            }
        }
    }
    is_held
}

fn is_unweighted(data: &Dataset, class_weights: Option<&[f64]>, mean: f64) -> bool {
    data.weights.is_none() && class_weights.is_none() && mean == 1.0
}

fn class(data: &Dataset, row: usize) -> Option<usize> {
    match data.targets {
        Targets::Classes { labels, .. } => Some(labels[row] as usize),
        _ => None,
    }
}

pub(crate) fn weight(data: &Dataset, class_weights: Option<&[f64]>, row: usize) -> f64 {
    let of_class = class_weights
        .zip(class(data, row))
        .map_or(1.0, |(weights, class)| weights[class]);
    of_class * data.weights.map_or(1.0, |weights| weights[row])
}
