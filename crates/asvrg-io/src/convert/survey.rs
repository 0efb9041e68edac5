//! Settles the schema of data that is seen only a batch at a time.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::labelled::{Columns, Inputs};
use crate::data_file::Data;
use crate::encoder::{Plan, SAMPLE_CELLS, Tally, sample};
use crate::error::Result;
use crate::examples::DataSource;
use crate::labels;
use crate::named::Named;
use crate::notes::Notes;
use crate::schema::{Schema, Target};
use crate::table::Table;
use crate::target::TargetTally;
use crate::threads::map;
use crate::training::{Extent, TrainingChoices};

/// What the first pass finds.
struct Survey {
    targets: TargetTally,
    extent: Extent,
    /// For a table, its first batch, and the columns that the user has named in it.
    first: Option<(Table, Named)>,
    filled_width: usize,
    /// For each column, cells from all over it: those that have drawn the lowest lots.
    samples: Vec<Vec<(u64, String)>>,
    batches: usize,
}

pub(super) fn learn_schema(
    inputs: &mut Inputs<'_>,
    source: &DataSource<'_>,
    choices: &TrainingChoices<'_>,
    notes: &mut Notes,
) -> Result<(Schema, Columns)> {
    let start = || Survey {
        targets: TargetTally::new(choices.given_task()),
        extent: Extent::default(),
        first: None,
        filled_width: 0,
        samples: Vec::new(),
        batches: 0,
    };
    let mut survey =
        (inputs.data).first(start, |survey, data| survey.add(data, source, choices))?;
    if let Some(file) = &mut inputs.labels {
        let (path, start) = (file.path, || TargetTally::new(choices.given_task()));
        survey.targets = file.first(start, |tally, data| {
            labels::in_file(data, path, &[]).map(|raw| tally.add(&raw))
        })?;
    }
    let target = survey.targets.describe(notes)?;
    let Some((table, _)) = survey.first else {
        let is_image = inputs.data.open()?.is_image();
        let input = survey.extent.input(source, choices, is_image, notes)?;
        return Ok((Schema { input, target }, Columns::default()));
    };

    let named = Named::find(&table, survey.filled_width, source, choices)?;
    let columns = Columns {
        targets: Some(named.targets.clone()),
        weight: named.weight,
    };
    let mut learner = named.learner(source, choices);
    loop {
        let start = |column: usize| {
            let sample = survey.samples[column].iter().map(|(_, cell)| &**cell);
            learner.start(&table, column, Some(sample.collect()))
        };
        let mut tallies = map(learner.threads, 0..learner.plans.len(), start)?;
        tally(inputs, &target, &columns, &mut tallies, learner.threads)?;
        if !tallies.iter().any(Tally::lacks_values) {
            let input = learner.finish(&table, tallies, notes)?;
            return Ok((Schema { input, target }, columns));
        }
        for (plan, tally) in learner.plans.iter_mut().zip(tallies) {
            if tally.lacks_values() {
                *plan = Plan::Categorical;
            }
        }
    }
}

/// The second pass over a table.
fn tally(
    inputs: &Inputs<'_>,
    target: &Target,
    columns: &Columns,
    tallies: &mut [Tally],
    threads: usize,
) -> Result<()> {
    let pass = inputs.each(target, columns, |batch, _| {
        let (Data::Table(table), weights) = (&batch.data, batch.weights.as_deref()) else {
            return Ok(());
        };
        let add =
            |(column, tally): (usize, &mut Tally)| tally.add(table, column, weights).map(drop);
        map(threads, tallies.iter_mut().enumerate(), add).map(drop)
    });
    pass.map(drop)
}

impl Survey {
    fn add(
        &mut self,
        data: &Data,
        source: &DataSource<'_>,
        choices: &TrainingChoices<'_>,
    ) -> Result<()> {
        if self.batches == 0 {
            let named = Named::of(data, source, choices)?;
            self.first = data.as_table().map(|table| (table.clone(), named));
        }
        self.batches += 1;
        self.extent.add(data);
        if source.labels.is_none() {
            let columns = self.first.as_ref().map(|(_, named)| &named.targets[..]);
            let raw = labels::in_data(data, columns)?;
            self.targets
                .add(&raw.ok_or_else(|| labels::none_to_learn(source.path))?);
        }
        let Data::Table(table) = data else {
            return Ok(());
        };
        self.filled_width = self.filled_width.max(table.filled_width());
        self.samples.resize(table.names().len(), Vec::new());
        for (column, kept) in self.samples.iter_mut().enumerate() {
            let highest = kept.get(SAMPLE_CELLS - 1).map_or(u64::MAX, |(lot, _)| *lot);
            let lots =
                (0..).map(|draw: usize| FixedState::default().hash_one((self.batches, draw)));
            let drawn = lots
                .zip(sample(table, column))
                .filter(|(lot, _)| *lot < highest);
            kept.extend(drawn.map(|(lot, cell)| (lot, cell.to_owned())));
            kept.sort_unstable_by_key(|(lot, _)| *lot);
            kept.truncate(SAMPLE_CELLS);
        }
        Ok(())
    }
}
