//! Turns any input into a converted file, holding only a batch of its rows at a time.
//!
//! A first pass settles the target and the kind of each column. For a table, a second one gathers
//! the means, deviations and categories. The last encodes the rows as those of any later file.

mod labelled;
mod passes;
mod survey;

use std::io;
use std::path::{Path, PathBuf};

use crate::converted::{self, Converted, Writer};
use crate::data_file::Expected;
use crate::error::{Error, Result};
use crate::examples::DataSource;
use crate::labels;
use crate::matching::Matcher;
use crate::model_file::ModelFile;
use crate::notes::Notes;
use crate::output::Output;
use crate::schema::Schema;
use crate::source::Source;
use crate::training::TrainingChoices;
use labelled::{Columns, Inputs};
use passes::Passes;

/// How the rows of a conversion are to be encoded.
#[derive(Clone, Copy, Debug)]
pub enum Encoding<'a> {
    /// As [`read_training`](crate::read_training) would.
    Learn(&'a TrainingChoices<'a>),
    /// As those of this model or converted file were.
    Like(&'a Path),
}

/// What [`convert`] has written.
#[derive(Debug)]
pub struct Conversion {
    /// Where the file went.
    pub path: PathBuf,
    /// What its rows mean.
    pub schema: Schema,
    /// How many it has.
    pub rows: usize,
    /// What the user should hear about the way that the input was read.
    pub notes: Vec<String>,
}

/// Writes rows and their targets to a file that the readers of this crate map instead of loading.
///
/// # Errors
/// If a file cannot be read, understood or written. An earlier output is then as it was.
pub fn convert(
    source: &DataSource<'_>,
    encoding: Encoding<'_>,
    output: &Output,
) -> Result<Conversion> {
    let passes = |path, expected| Passes::new(path, source.options, expected, output);
    let companion = |path: Option<_>, expected| path.map(|path| passes(path, expected)).transpose();
    let mut notes = Notes::default();
    match encoding {
        Encoding::Learn(choices) => {
            let mut inputs = Inputs {
                data: passes(source.path, Expected::names(source.targets))?,
                labels: companion(source.labels, Expected::default())?,
                weights: companion(choices.weights_file, Expected::default())?,
            };
            let (schema, columns) = survey::learn_schema(&mut inputs, source, choices, &mut notes)?;
            let matcher = Matcher::of_training_file(source, &schema.input);
            write(&inputs, &columns, matcher, &schema, notes, output)
        }
        Encoding::Like(path) => {
            let schema = schema_of(path, source.options.threads())?;
            let Schema { input, target } = &schema;
            let mut inputs = Inputs {
                data: Passes::new(source.path, source.options, Expected::like(input), output)?,
                labels: (source.labels)
                    .map(|path| {
                        Passes::new(path, source.options, Expected::names(&target.names), output)
                    })
                    .transpose()?,
                weights: None,
            };
            let mut matcher = Matcher::new(source.path, source.options, input);
            let mut columns = Columns::default();
            if let Some(first) = inputs.data.open()?.read_batch()? {
                columns.targets = matcher.find_targets(&first, source, target)?;
                if source.labels.is_none()
                    && labels::in_data(&first, columns.targets.as_deref())?.is_none()
                {
                    return Err(labels::none_to_score(source.path));
                }
            }
            inputs.data.first(|| (), |(), _| Ok(()))?;
            write(&inputs, &columns, matcher, &schema, notes, output)
        }
    }
}

fn schema_of(path: &Path, threads: usize) -> Result<Schema> {
    let mut source = Source::open(path)?;
    if source.signature().starts_with(converted::SIGNATURE) {
        Converted::open(source.rest(path)?, path, threads).map(|file| file.schema)
    } else {
        ModelFile::load(path).map(|file| file.schema)
    }
}

/// The last pass.
fn write(
    inputs: &Inputs<'_>,
    columns: &Columns,
    mut matcher: Matcher,
    schema: &Schema,
    mut notes: Notes,
    output: &Output,
) -> Result<Conversion> {
    let mut rows = 0;
    let path = output.write(|out| {
        let mut writer = Writer::new(output, out)?;
        let pass = inputs.each(&schema.target, columns, |batch, notes| {
            let features = matcher.encode(matcher.as_in_training(batch.data)?, notes)?;
            let mut add = || {
                writer.add_rows(features.storage())?;
                (batch.targets.iter()).try_for_each(|targets| writer.add_targets(targets))?;
                (batch.weights.iter()).try_for_each(|weights| writer.add_weights(weights))
            };
            add().map_err(|cause| output.blame(cause))
        });
        let (of_pass, unseen) = pass.map_err(io::Error::other::<Error>)?;
        notes.extend(of_pass);
        rows = writer.rows();
        writer.finish(schema, unseen)
    })?;
    Ok(Conversion {
        path,
        schema: schema.clone(),
        rows,
        notes: notes.lines(inputs.data.path),
    })
}
