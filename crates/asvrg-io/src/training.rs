//! Reads training data, and settles the schema from it.

use std::path::Path;

use crate::array::retain_rows;
use crate::data_file::{Data, DataFile, Expected};
use crate::error::{Error, Result};
use crate::examples::{DataSource, Examples, Features};
use crate::labels::{self, expect_one_each};
use crate::matching::Matcher;
use crate::model::ModelKind;
use crate::named::Named;
use crate::notes::Notes;
use crate::schema::{Input, Schema, Task};
use crate::target::TargetTally;

const IMAGE_SCALE: f64 = 1.0 / 255.0;

/// What the user may say about training data.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrainingChoices<'a> {
    /// The model that the rows are for, if that is settled already.
    pub model: Option<ModelKind>,
    /// Whether that model has no intercept, so that a table's numbers must not be centred.
    pub no_intercept: bool,
    /// Worked out from the targets unless given.
    pub task: Option<Task>,
    /// Multiplies every number. Unless given, images get 1/255 and a table is standardised.
    pub scale: Option<f64>,
    /// Table columns to one-hot encode, whatever they hold.
    pub categorical: &'a [String],
    /// Table columns to leave out.
    pub ignore: &'a [String],
    /// The table column of users' ids. For matrix factorization, by default the first.
    pub user: Option<&'a str>,
    /// The table column of items' ids. For matrix factorization, by default the second.
    pub item: Option<&'a str>,
    /// The table column that weights the rows.
    pub weight_column: Option<&'a str>,
    /// Otherwise, a file with one weight for each row.
    pub weights_file: Option<&'a Path>,
}

impl TrainingChoices<'_> {
    pub(crate) fn is_recommender(&self) -> bool {
        self.model == Some(ModelKind::Mf)
    }

    /// The task, if the user has named it or the model implies it.
    pub(crate) fn given_task(&self) -> Option<Task> {
        (self.task).or(self.is_recommender().then_some(Task::Regression))
    }
}

/// Reads the rows to train on, and describes them for the model file.
///
/// # Errors
/// If a file cannot be read, or cannot be understood without a guess.
pub fn read_training(
    source: &DataSource<'_>,
    choices: &TrainingChoices<'_>,
) -> Result<(Schema, Examples)> {
    let mut file = DataFile::open(
        source.path,
        source.options,
        &Expected::names(source.targets),
    )?;
    let mut data = match file.read_all()? {
        Data::Converted(converted) => return converted.for_training(source, choices),
        data => data,
    };
    let mut notes = std::mem::take(&mut file.notes);
    let named = Named::of(&data, source, choices)?;

    let label_file = labels::read_file(source, &[], &data)?;
    let raw = match label_file.as_ref().zip(source.labels) {
        Some((labels, path)) => labels::in_file(labels, path, &[])?,
        None => labels::in_data(&data, Some(&named.targets))?
            .ok_or_else(|| labels::none_to_learn(source.path))?,
    };
    let mut tally = TargetTally::new(choices.given_task());
    tally.add(&raw);
    let target = tally.describe(&mut notes)?;
    let encoded = raw.encode_all(&target, &mut notes)?;
    drop(label_file);

    let read_weights = |path| {
        let file = DataFile::open(path, source.options, &Expected::default())?.read_all()?;
        let mut weights = labels::weights(&file, path)?;
        expect_one_each(path, weights.len(), "weight", data.rows(), source.path)?;
        retain_rows(&mut weights, 1, &encoded.keep);
        Ok(weights)
    };
    let from_file = choices.weights_file.map(read_weights).transpose()?;
    let mut extent = Extent::default();
    extent.add(&data);
    data.retain_rows(&encoded.keep, source.path)?;
    let weights = labels::weights_in(&data, named.weight)?.or(from_file);

    let (input, features) = if let Data::Table(table) = data {
        let learner = named.learner(source, choices);
        let (input, storage) = learner.learn(table, weights.as_deref(), &mut notes)?;
        (input, Features::new(source.path, storage, 1.0))
    } else {
        let input = extent.input(source, choices, file.is_image(), &mut notes)?;
        let features = Matcher::of_training_file(source, &input).encode(data, &mut notes)?;
        (input, features)
    };
    let examples = Examples {
        features,
        targets: encoded.values,
        weights: weights.map(Into::into),
        unseen: 0,
        notes: notes.lines(source.path),
    };
    Ok((Schema { input, target }, examples))
}

/// All that has to be learnt from rows that are used as they stand.
#[derive(Default)]
pub(crate) struct Extent {
    columns: usize,
    sparse: bool,
    /// For LIBSVM.
    lowest_base: Option<u32>,
}

impl Extent {
    pub(crate) fn add(&mut self, data: &Data) {
        let (columns, sparse) = match data {
            Data::Array(array) => (array.columns, false),
            Data::Sparse(rows) => (rows.columns, true),
            Data::Libsvm(file) => {
                self.lowest_base = Some(file.lowest_base().min(self.lowest_base.unwrap_or(1)));
                (file.rows.columns, true)
            }
            Data::Table(_) | Data::Converted(_) => return,
        };
        (self.columns, self.sparse) = (self.columns.max(columns), sparse);
    }

    pub(crate) fn input(
        &self,
        source: &DataSource<'_>,
        choices: &TrainingChoices<'_>,
        is_image: bool,
        notes: &mut Notes,
    ) -> Result<Input> {
        let scale = choices.scale.unwrap_or_else(|| {
            if !is_image {
                return 1.0;
            }
            notes.remark("images of bytes, so the model uses value/255 (--scale overrides)");
            IMAGE_SCALE
        });
        let index_base = (self.lowest_base).map(|base| source.options.index_base.unwrap_or(base));
        match self
            .columns
            .saturating_sub(index_base.unwrap_or(0) as usize)
        {
            0 => Err(Error::content(source.path, "no row has a feature")),
            features => Ok(Input {
                index_base,
                ..Input::plain(features, scale, self.sparse)
            }),
        }
    }
}
