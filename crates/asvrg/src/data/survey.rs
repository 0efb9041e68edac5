//! What a fit learns of its columns before it starts, and the recoding that follows.

use std::ops::Range;

use super::evening::Evening;
use super::{Bound, Dataset, Design, Reader, Recoding, RowBuffer, Rows, Scaling, Terms, outliers};
use crate::kernel::vectorized;
use crate::parallel::Team;
use crate::random::Key;
use crate::{Error, Result};

/// Terms whose squares one float32 sum can take without stalling.
const SHORT_SUM: usize = 1 << 21;

/// How the terms use one column.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Usage {
    /// The terms in which it is not zero.
    pub count: u32,
    /// The weighted sum of its squares.
    pub squares: f32,
}

impl Usage {
    /// The mean non-zeros in each of so many `terms`.
    pub fn row_len(columns: &[Self], terms: usize) -> f64 {
        let entries: u64 = columns.iter().map(|usage| u64::from(usage.count)).sum();
        entries as f64 / terms as f64
    }

    /// The root mean square of the column where it is not zero, or 1 if it never is.
    pub fn size(&self) -> f32 {
        let size = (self.squares / self.count as f32).sqrt();
        if size > 1e-15 { size } else { 1.0 }
    }
}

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
        let survey = Self::of(data, terms, (None, scaling), team)?;
        match data.rows {
            Rows::Dense(_) if columns == Columns::Clamp => {
                survey.clamp(data, terms, columns, key, team)
            }
            Rows::Dense(_) => Ok(survey),
            Rows::Sparse(_) => {
                let survey = survey.clamp(data, terms, columns, key, team)?;
                survey.compact(data, terms, columns, key, team)
            }
        }
    }

    fn of(
        data: &Dataset<'a>,
        terms: &Terms,
        (kept, scaling): (Option<Vec<u32>>, Option<Scaling>),
        team: &Team,
    ) -> Result<Self> {
        let recoding = Recoding { kept, scaling };
        let design = design_for(data, &recoding);
        Ok(Self {
            usage: measure(&design, terms, team)?,
            design,
            recoding,
            evening: None,
        })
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

    /// Clamps columns that have not been scaled, if `columns` asks for that.
    fn clamp(
        self,
        data: &Dataset<'a>,
        terms: &Terms,
        columns: Columns,
        key: Key,
        team: &Team,
    ) -> Result<Self> {
        let bounds = match columns {
            Columns::Robust(Some(given)) => given.to_vec(),
            Columns::Robust(None) | Columns::Clamp => {
                // Only an outlier that inflates its column's size does harm.
                let extremes = |j: usize| [-8.0, 8.0].map(|k| k * f64::from(self.usage[j].size()));
                outliers::find((&self.design, data.rows.rows()), extremes, key, team)?
            }
            _ => Vec::new(),
        };
        if bounds.is_empty() {
            return Ok(self);
        }
        let clamping = Scaling::centring(&vec![0.0; self.usage.len()], &bounds);
        drop(self);
        Self::of(data, terms, (None, Some(clamping)), team)
    }

    /// Recodes sparse rows by what their usage shows. Unused columns are left out where they are
    /// the majority, so that no later sweep pays for them.
    fn compact(
        mut self,
        data: &Dataset<'a>,
        terms: &Terms,
        columns: Columns,
        key: Key,
        team: &Team,
    ) -> Result<Self> {
        let is_used = |usage: &Usage| usage.count > 0;
        let used = self.usage.iter().filter(|usage| is_used(usage)).count();
        let kept = (1..self.usage.len() / 2).contains(&used).then(|| {
            let numbered = self.usage.iter().zip(0..);
            numbered
                .filter_map(|(usage, j)| is_used(usage).then_some(j))
                .collect()
        });
        let centring = matches!(columns, Columns::Standardise | Columns::Robust(_))
            .then(|| centre_full_columns(&self.design, &self.usage, terms, key))
            .flatten()
            .map(|offset| Scaling::centring(&offset, self.recoding.bounds()));
        if kept.is_none() && centring.is_none() {
            return Ok(self);
        }
        let scaling = centring.or(self.recoding.scaling.take());
        drop(self);
        Self::of(data, terms, (kept, scaling), team)
    }
}

fn design_for<'a>(data: &Dataset<'a>, recoding: &Recoding) -> Design<'a> {
    match Design::new(data.rows, recoding) {
        design if data.in_blocks => design,
        design => design.stored(),
    }
}

fn sparse_usage(design: &Design, terms: &Terms, part: Range<usize>) -> Vec<Usage> {
    let (mut usage, mut buffer) = (vec![Usage::default(); design.columns], RowBuffer::default());
    for (row, weight) in part.map(|term| terms.get(term)) {
        for (j, a) in design.row(row, &mut buffer).iter() {
            usage[j].count += 1;
            usage[j].squares += weight as f32 * a * a;
        }
    }
    usage
}

fn dense_usage(reader: &Reader, terms: &Terms, part: Range<usize>) -> Vec<Usage> {
    // Each place in a tile has its own sums, so that short rows too make long loops.
    let columns = reader.matrix().columns();
    let (rows, mut tile) = ((1024 / columns).max(1), Vec::<f32>::new());
    let (mut counts, mut squares) = (vec![0; rows * columns], vec![0.0; rows * columns]);
    for first in part.clone().step_by(rows) {
        let term = |i| terms.get(first + i);
        reader.read_list(rows.min(part.end - first), |i| term(i).0, &mut tile);
        vectorized(
            #[inline(always)]
            || {
                (counts.iter_mut().zip(&tile))
                    .for_each(|(count, &a)| *count += u32::from(a != 0.0));
                for (i, row) in tile
                    .chunks_mut(columns)
                    .enumerate()
                    .filter(|_| terms.is_weighted())
                {
                    let factor = term(i).1.sqrt() as f32;
                    row.iter_mut().for_each(|a| *a *= factor);
                }
                (squares.iter_mut().zip(&tile)).for_each(|(sum, a)| *sum += a * a);
            },
        );
    }
    let of_column = |j: usize| Usage {
        count: counts[j..].iter().step_by(columns).sum(),
        squares: squares[j..].iter().step_by(columns).sum(),
    };
    (0..columns).map(of_column).collect()
}

pub(crate) fn measure(design: &Design, terms: &Terms, team: &Team) -> Result<Vec<Usage>> {
    let merge = |mut total: Vec<Usage>, part: Vec<Usage>| {
        for (total, part) in total.iter_mut().zip(part) {
            total.count += part.count;
            total.squares += part.squares;
        }
        total
    };
    let of_terms = |part| match design.reader() {
        Some(reader) => dense_usage(reader, terms, part),
        None => sparse_usage(design, terms, part),
    };
    let parts = team.split(terms.len(), |part| {
        let spans = part
            .clone()
            .step_by(SHORT_SUM)
            .map(|first| first..part.end.min(first + SHORT_SUM));
        spans.map(of_terms).reduce(merge)
    })?;
    let total = parts
        .into_iter()
        .flatten()
        .reduce(merge)
        .unwrap_or_default();
    match total.iter().position(|usage| !usage.squares.is_finite()) {
        Some(j) => Err(Error::Data(format!(
            "the squares of column {} overflow float32; scale it down",
            j + 1
        ))),
        None => Ok(total),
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
