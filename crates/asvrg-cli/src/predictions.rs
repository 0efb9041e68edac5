//! A model's outputs, in the user's labels and units.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::{Error, Result};
use asvrg::Prediction;
use asvrg_io::{Features, ModelFile, Target, Task};

/// For each row: a probability for every class, or a probability, value or rate for every target.
/// A model that has no probabilities gives scores in their place.
pub struct Predictions {
    pub values: Vec<f64>,
    /// The number of values in a row.
    pub width: usize,
    pub are_scores: bool,
}

impl Predictions {
    /// A few megabytes at a time, however many rows and outputs there are.
    pub fn in_batches(
        file: &ModelFile,
        features: &Features,
        threads: Option<usize>,
    ) -> impl Iterator<Item = Result<Self>> {
        const BATCH_VALUES: usize = 1 << 17;
        /// Enough for many threads to share.
        const LEAST_ROWS: usize = 256;
        let (rows, step) = (
            features.rows(),
            LEAST_ROWS.max(BATCH_VALUES / file.model.outputs()),
        );
        (0..rows).step_by(step).map(move |top| {
            let batch = features.borrowed_rows(top..rows.min(top + step))?;
            let values = file
                .model
                .predict(batch, threads)
                .map_err(|cause| match top {
                    0 => features.blame(cause).into(),
                    _ => Error::from(features.blame(cause))
                        .context(format!("counting after row {top}")),
                })?;
            Ok(Self::from_outputs(file, values))
        })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    /// From `values` as the library predicts them.
    pub fn from_outputs(file: &ModelFile, mut values: Vec<f64>) -> Self {
        let (mut width, are_scores) = (file.model.outputs(), gives_scores(file));
        // With two classes the model speaks only of the second.
        if file.schema.target.classes.len() == 2 {
            let both = |second: f64| [if are_scores { -second } else { 1.0 - second }, second];
            values = values.into_iter().flat_map(both).collect();
            width = 2;
        }
        Self {
            values,
            width,
            are_scores,
        }
    }

    /// Whether a label with this value is predicted to apply.
    pub fn applies(&self, value: f64) -> bool {
        value > if self.are_scores { 0.0 } else { 0.5 }
    }
}

/// Whether the model's classes or labels come with scores, and not with probabilities.
pub fn gives_scores(file: &ModelFile) -> bool {
    file.model.loss().prediction() == Prediction::Margin
}

/// The class with the highest probability or score; the first, in a tie.
pub fn most_likely(row: &[f64]) -> usize {
    (0..row.len()).fold(
        0,
        |best, class| if row[class] > row[best] { class } else { best },
    )
}

/// The header of a file of predictions.
pub fn header(
    Target {
        task,
        names,
        classes,
    }: &Target,
    with_probabilities: bool,
) -> Vec<String> {
    let mut header = match &names[..] {
        [_] => vec!["prediction".to_owned()],
        _ => names
            .iter()
            .map(|name| format!("prediction_{name}"))
            .collect(),
    };
    if with_probabilities {
        let outcomes = if *task == Task::Classification {
            classes
        } else {
            names
        };
        header.extend(
            outcomes
                .iter()
                .map(|outcome| format!("probability_{outcome}")),
        );
    }
    header
}

/// CSV that a spreadsheet can safely open, with numbers that read back exactly.
pub struct Sheet<'a>(csv::Writer<&'a mut dyn Write>);

impl<'a> Sheet<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self(csv::Writer::from_writer(out))
    }

    pub fn header(&mut self, names: &[impl AsRef<[u8]>]) -> io::Result<()> {
        self.0.write_record(names).map_err(into_io_error)
    }

    pub fn row<'t>(
        &mut self,
        labels: impl IntoIterator<Item = &'t str>,
        numbers: &[f64],
    ) -> io::Result<()> {
        let Self(writer) = self;
        let write = || {
            labels
                .into_iter()
                .try_for_each(|label| writer.write_field(&*inert(label)))?;
            numbers
                .iter()
                .try_for_each(|&number| writer.write_field(zmij::Buffer::new().format(number)))?;
            writer.write_record(None::<&[u8]>)
        };
        write().map_err(into_io_error)
    }

    pub fn predictions(
        &mut self,
        predictions: &Predictions,
        target: &Target,
        with_probabilities: bool,
    ) -> io::Result<()> {
        predictions
            .values
            .chunks(predictions.width)
            .try_for_each(|row| {
                let probabilities = if with_probabilities { row } else { &[] };
                let answer = |&value: &f64| if predictions.applies(value) { "1" } else { "0" };
                match target.task {
                    Task::Classification => {
                        self.row([&*target.classes[most_likely(row)]], probabilities)
                    }
                    Task::Multilabel => self.row(row.iter().map(answer), probabilities),
                    Task::Regression | Task::Poisson => self.row([], row),
                }
            })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Marks a label as text if a spreadsheet would run it as a formula. Labels that merely start
/// with a sign, like `-1` or `+ve`, stay as they are.
fn inert(label: &str) -> Cow<'_, str> {
    let calls_something = label.starts_with(['+', '-', '@']) && label.contains(['(', '|', '!']);
    if label.starts_with('=') || calls_something {
        format!("'{label}").into()
    } else {
        label.into()
    }
}

/// Keeps the kind of the error, so that a closed pipe can be told from a full disk.
fn into_io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
