//! Settles what the columns of the training table are.

use super::kind::{Kind, kind_of, sample};
use super::tally::{ALL_MISSING, Moments, Tally, Verdict, Vocabulary};
use super::{Encoded, assemble, is_missing_date, require_room, too_many_values};
use crate::error::{Error, Result, listed};
use crate::examples::Storage;
use crate::model_file::container::MOST_SCHEMA_BYTES;
use crate::notes::Notes;
use crate::schema::{Column, Input, Pair, Role};
use crate::table::Table;
use crate::table::date::DateSpelling;
use crate::threads::map;

/// Rows are sparse once they are this wide, and fewer than one feature in `SPARSITY` is an entry.
const SPARSE_FEATURES: usize = 256;
const SPARSITY: usize = 8;

/// What is known of a column before its cells are looked at.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Plan {
    Detect,
    Categorical,
    /// It is no feature.
    Settled(Role),
}

pub(crate) struct Learner<'a> {
    /// One for each column.
    pub plans: Vec<Plan>,
    pub pair: Option<Pair>,
    pub date_format: Option<&'a str>,
    /// Multiplies every number, in place of its column's own scale.
    pub scale: Option<f64>,
    /// Centring would give an intercept to a model that should have none.
    pub centre: bool,
    /// Whether to make the rows sparse as soon as there is a category.
    pub prefer_sparse: bool,
    pub threads: usize,
}

impl Learner<'_> {
    /// Learns from a whole table, and encodes it. The rows' `weights` count in the means and
    /// deviations, as repeated rows would.
    pub(crate) fn learn(
        &self,
        table: Table,
        weights: Option<&[f64]>,
        notes: &mut Notes,
    ) -> Result<(Input, Storage)> {
        require_room(&table, self.plans.len())?;
        let learnt = map(self.threads, 0..self.plans.len(), |column| {
            let mut tally = self.start(&table, column, None)?;
            let parsed = tally.add(&table, column, weights)?;
            let verdict = tally.verdict();
            let role = verdict.as_ref().ok().filter(|role| role.is_feature());
            let encoded = role.map(|role| Encoded::new(role, &parsed));
            Ok((verdict, encoded))
        })?;
        let (verdicts, encoded): (_, Vec<_>) = learnt.into_iter().unzip();
        let input = self.input(&table, verdicts, notes)?;
        let encoded = encoded.into_iter().flatten().collect();
        let storage = assemble(table, encoded, &input, self.threads, notes)?;
        Ok((input, storage))
    }

    /// An empty tally of the right kind for a column. Unless `table` is the whole one, it needs a
    /// `sample` from all over the column.
    pub(crate) fn start(
        &self,
        table: &Table,
        column: usize,
        sample_of_all: Option<Vec<&str>>,
    ) -> Result<Tally> {
        let is_whole = sample_of_all.is_none();
        if let Plan::Settled(role) = &self.plans[column] {
            return Ok(Tally::Settled(Ok(role.clone())));
        }
        table.require_flat(column)?;
        if self.plans[column] == Plan::Categorical {
            return Ok(Tally::Text(Vocabulary::new(false, is_whole)));
        }
        if table.is_index(column) {
            return Ok(Tally::Settled(Err("an unnamed index")));
        }
        let mut spelling = DateSpelling {
            format: self.date_format.map(String::from),
            order: None,
        };
        let sample = sample_of_all.unwrap_or_else(|| sample(table, column));
        Ok(match kind_of(&sample, &spelling) {
            Kind::Empty => Tally::Settled(Err(ALL_MISSING)),
            Kind::Numbers => {
                let mut reader = table.number_reader(column, None);
                let numbers = sample.iter().filter_map(|cell| reader.read(cell).ok());
                Tally::Numbers(Moments::new(self.centre, self.scale, numbers.collect()))
            }
            Kind::Text => Tally::Text(Vocabulary::new(true, is_whole)),
            Kind::Dates => {
                if !is_whole {
                    // The first batch of a log may not show the order of day and month. Whatever
                    // else is wrong is refused later, at its cell.
                    let _ = spelling.read(&sample, is_missing_date);
                }
                Tally::Dates {
                    trend: Moments::new(self.centre, None, Vec::new()),
                    cycles: [0; 3],
                    spelling,
                }
            }
        })
    }

    /// From the tallies of every batch of a `table`.
    pub(crate) fn finish(
        &self,
        table: &Table,
        tallies: Vec<Tally>,
        notes: &mut Notes,
    ) -> Result<Input> {
        self.input(
            table,
            tallies.into_iter().map(Tally::verdict).collect(),
            notes,
        )
    }

    fn input(&self, table: &Table, verdicts: Vec<Verdict>, notes: &mut Notes) -> Result<Input> {
        let refuse = |problem| Err(Error::content(table.path(), problem));
        if !table.has_header {
            notes.remark("no header, so the columns are numbered from 1 (--header overrides)");
        }
        let mut left_out = indexmap::IndexMap::<_, Vec<_>>::new();
        let mut columns = Vec::new();
        for (name, verdict) in table.names().iter().zip(verdicts) {
            let role = verdict.unwrap_or_else(|reason| {
                left_out.entry(reason).or_default().push(name);
                Role::Ignored
            });
            let name = name.clone();
            columns.push(Column { name, role });
        }
        let left_out: Vec<String> = left_out
            .iter()
            .map(|(reason, names)| format!("left out {}: {reason}", listed(names)))
            .collect();
        let roles = || columns.iter().map(|column| &column.role);
        let features = roles().map(Role::width).sum();
        if features == 0 {
            let hint = if left_out.is_empty() {
                "check the --delimiter".to_owned()
            } else {
                left_out.join("; ")
            };
            return refuse(format!("no column is left to predict from; {hint}"));
        }
        left_out.into_iter().for_each(|remark| notes.remark(remark));

        let has_categories = roles().any(|role| matches!(role, Role::Category { .. }));
        let entries: usize = roles().map(most_entries).sum();
        let sparse = (self.prefer_sparse && has_categories)
            || (features > SPARSE_FEATURES && features > SPARSITY * entries);
        let input = Input {
            header: table.has_header,
            columns,
            pair: self.pair,
            ..Input::plain(features, 1.0, sparse)
        };
        if !input.is_consistent() {
            return refuse("the column of users or of items is empty".into());
        }
        // Later files are matched by name, so a name that occurs twice has to be refused now.
        table.columns(input.feature_columns().map(|(column, _)| &column.name))?;
        // Finding out after the fit that the model cannot be saved would lose it.
        is_savable(&input)
            .then_some(input)
            .ok_or_else(|| too_many_values(table))
    }
}

/// The features of a column that one row can have.
fn most_entries(role: &Role) -> usize {
    match role {
        Role::Category { .. } => 1,
        Role::Date(date) => {
            let cycles = date.cycles().into_iter().filter(|known| !known.is_empty());
            date.trend.width() + cycles.count()
        }
        _ => role.width(),
    }
}

fn is_savable(input: &Input) -> bool {
    /// The file holds JSON inside a JSON string, where a control character takes seven bytes.
    const MOST_ESCAPED: usize = 7;
    const BYTES_PER_COLUMN: usize = 1000;
    let bytes = |Column { name, role }: &Column| match role {
        Role::Category { values } => name.len() + values.iter().map(|v| v.len() + 1).sum::<usize>(),
        _ => name.len() + BYTES_PER_COLUMN,
    };
    let json = || serde_json::to_string(input).and_then(|json| serde_json::to_string(&json));
    MOST_ESCAPED * input.columns.iter().map(bytes).sum::<usize>() < MOST_SCHEMA_BYTES / 2
        || json().is_ok_and(|json| json.len() <= MOST_SCHEMA_BYTES)
}
