//! What a fit learns of its columns before it starts, and the recoding that follows.

use super::evening::Evening;
use super::{
    Bound, Dataset, Design, Recoding, RowBuffer, Rows, Scaling, Terms, Usage, measure, outliers,
};
use crate::Result;
use crate::parallel::Team;
use crate::random::Key;

/// What to do with the columns' values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Columns<'a> {
    Keep,
    /// Centre every column that this does not fill in, and scale the dense ones.
    Standardise,
    /// The same after clamping them: to these bounds, or else so as to cut off gross outliers.
    Robust(Option<&'a [Bound]>),
    /// Only cut off gross outliers.
    Clamp,
    /// Clamp to these bounds, and subtract these offsets.
    Centre(&'a [f64], &'a [Bound]),
}

impl Columns<'_> {
    /// This if it is `wanted`, and otherwise nothing.
    pub fn when(self, wanted: bool) -> Self {
        if wanted { self } else { Self::Keep }
    }
}

/// Training rows, ready for a fit.
pub(crate) struct Survey<'a> {
    pub design: Design<'a>,
    pub recoding: Recoding,
    pub usage: Vec<Usage>,
    pub evening: Option<Evening>,
}

impl<'a> Survey<'a> {
    pub fn new(
        data: &Dataset<'a>,
        terms: &Terms,
        columns: Columns,
        key: Key,
        team: &Team,
    ) -> Result<Self> {
        let scaling = match (data.rows, columns) {
            (Rows::Dense(matrix), Columns::Standardise) => {
                Some(Scaling::estimate(&matrix, 0.0, key, team)?)
            }
            (Rows::Dense(matrix), Columns::Robust(given)) => {
                Some(Scaling::robust(&matrix, given, 0.0, key, team)?)
            }
            (rows, _) => {
                if let Rows::Dense(matrix) = rows {
                    matrix.ranges(team)?;
                }
                match columns {
                    Columns::Centre(offset, bounds) => Recoding::centring(offset, bounds).scaling,
                    _ => None,
                }
            }
        };
        let surveyor = Surveyor {
            data,
            terms,
            columns,
            key,
            team,
        };
        let survey = surveyor.measured(None, scaling)?;
        match data.rows {
            Rows::Dense(_) if columns == Columns::Clamp => surveyor.clamp(survey),
            Rows::Dense(_) => Ok(survey),
            Rows::Sparse(_) => surveyor.compact(surveyor.clamp(survey)?),
        }
    }

    /// The share of the entries of `terms` that are not zero.
    pub fn density(&self, terms: &Terms) -> f64 {
        Usage::row_len(&self.usage, terms.len()) / self.usage.len() as f64
    }

    /// If `data` has sparse rows of very uneven length, lets the long ones count for less.
    pub fn even_out(
        &mut self,
        data: &Dataset,
        terms: &mut Terms,
        key: Key,
        team: &Team,
    ) -> Result<()> {
        if let Rows::Dense(_) = data.rows {
            return Ok(());
        }
        let design = &self.design;
        let remeasure = |first: &Evening| measure(design, &first.apply(design, terms), team);
        self.evening = Evening::find((design, terms), (terms.len(), &self.usage), key, remeasure)?;
        if self.evening.is_some() {
            *terms = self.evened(&self.design, terms);
            self.usage = measure(&self.design, terms, team)?;
        }
        Ok(())
    }

    /// Other terms, on rows in the same columns, weighted as [`even_out`](Self::even_out) did.
    pub fn evened(&self, design: &Design, terms: &Terms) -> Terms {
        match &self.evening {
            Some(evening) => evening.apply(design, terms),
            None => terms.clone(),
        }
    }

    /// Gives the rows their outliers back, and keeps the units and the usage of the other values.
    pub fn unclamped(mut self, data: &Dataset<'a>) -> Self {
        if let Some(scaling) = self
            .recoding
            .scaling
            .as_mut()
            .filter(|s| !s.bounds.is_empty())
        {
            scaling.bounds.clear();
            self.design = design_for(data, &self.recoding);
        }
        self
    }
}

/// What the stages of a survey share.
#[derive(Clone, Copy)]
struct Surveyor<'s, 'a> {
    data: &'s Dataset<'a>,
    terms: &'s Terms,
    columns: Columns<'s>,
    key: Key,
    team: &'s Team,
}

impl<'a> Surveyor<'_, 'a> {
    fn measured(self, kept: Option<Vec<u32>>, scaling: Option<Scaling>) -> Result<Survey<'a>> {
        let recoding = Recoding { kept, scaling };
        let design = design_for(self.data, &recoding);
        Ok(Survey {
            usage: measure(&design, self.terms, self.team)?,
            design,
            recoding,
            evening: None,
        })
    }

    /// Clamps columns that have not been scaled, if `columns` asks for that.
    fn clamp(self, survey: Survey<'a>) -> Result<Survey<'a>> {
        let bounds = match self.columns {
            Columns::Robust(Some(given)) => given.to_vec(),
            Columns::Robust(None) | Columns::Clamp => {
                // Only an outlier that inflates its column's size does harm.
                let extremes =
                    |j: usize| [-8.0, 8.0].map(|k| k * f64::from(survey.usage[j].size()));
                outliers::find(
                    (&survey.design, self.data.rows.rows()),
                    extremes,
                    self.key,
                    self.team,
                )?
            }
            _ => Vec::new(),
        };
        if bounds.is_empty() {
            return Ok(survey);
        }
        let clamping = Scaling::centring(&vec![0.0; survey.usage.len()], &bounds);
        drop(survey);
        self.measured(None, Some(clamping))
    }

    /// Recodes sparse rows by what their usage shows. Unused columns are left out where they are
    /// the majority, so that no later sweep pays for them.
    fn compact(self, mut survey: Survey<'a>) -> Result<Survey<'a>> {
        let is_used = |usage: &Usage| usage.count > 0;
        let used = survey.usage.iter().filter(|usage| is_used(usage)).count();
        let kept = (1..survey.usage.len() / 2).contains(&used).then(|| {
            let numbered = survey.usage.iter().zip(0..);
            numbered
                .filter_map(|(usage, j)| is_used(usage).then_some(j))
                .collect()
        });
        let centring = matches!(self.columns, Columns::Standardise | Columns::Robust(_))
            .then(|| centre_full_columns(&survey.design, &survey.usage, self.terms, self.key))
            .flatten()
            .map(|offset| Scaling::centring(&offset, survey.recoding.bounds()));
        if kept.is_none() && centring.is_none() {
            return Ok(survey);
        }
        let scaling = centring.or(survey.recoding.scaling.take());
        drop(survey);
        self.measured(kept, scaling)
    }
}

fn design_for<'a>(data: &Dataset<'a>, recoding: &Recoding) -> Design<'a> {
    match Design::new(data.rows, recoding) {
        design if data.in_blocks => design,
        design => design.stored(),
    }
}

/// Offsets for the columns that nearly every row has and whose mean outweighs their spread, such
/// as a year beside one-hot flags. Uncentred, each is nearly a copy of the intercept.
fn centre_full_columns(
    design: &Design,
    usage: &[Usage],
    terms: &Terms,
    key: Key,
) -> Option<Vec<f64>> {
    let is_full = |j: usize| f64::from(usage[j].count) >= 0.9 * terms.len() as f64;
    (0..usage.len()).find(|&j| is_full(j))?;
    let sample = key.sample(1024, terms.len());
    let (mut moments, mut buffer) = (std::collections::BTreeMap::new(), RowBuffer::default());
    for &term in &sample {
        for (j, a) in design
            .row(terms.get(term).0, &mut buffer)
            .iter()
            .filter(|&(j, _)| is_full(j))
        {
            let (sum, squares) = moments.entry(j).or_insert((0.0, 0.0));
            (*sum, *squares) = (*sum + f64::from(a), *squares + f64::from(a).powi(2));
        }
    }
    let n = sample.len() as f64;
    moments.retain(|_, (sum, squares)| (*sum / n).powi(2) > 0.8 * *squares / n);
    moments.first_key_value()?;
    let mut offset = vec![0.0; usage.len()];
    moments
        .into_iter()
        .for_each(|(j, (sum, _))| offset[j] = f64::from((sum / n) as f32));
    Some(offset)
}
