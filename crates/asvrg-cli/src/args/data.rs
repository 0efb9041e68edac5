//! The arguments that say what to train on, and the loading of it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use asvrg_io::{
    DataSource, Error, Examples, ReadOptions, Schema, Task, TrainingChoices, read_examples,
    read_training,
};
use clap::Args;

use super::{DATA_HELP, ModelArgs, ReadArgs, one_of};
use crate::console;

/// A file of rows, and where its targets are.
#[derive(Args)]
pub struct LabelledArgs {
    #[arg(help = DATA_HELP, help_heading = None)]
    data: PathBuf,

    /// The column to predict; repeat it for several outputs
    #[arg(long, value_name = "COLUMN", conflicts_with = "labels")]
    target: Vec<String>,

    /// A file with the targets, one row for each row of DATA
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

impl LabelledArgs {
    pub fn source<'a>(&'a self, options: &'a ReadOptions) -> DataSource<'a> {
        DataSource {
            path: &self.data,
            labels: self.labels.as_deref(),
            targets: &self.target,
            options,
        }
    }
}

/// How the columns become rows and targets.
#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct EncodingArgs {
    /// What to predict [default: classification for text or at most 20 distinct whole numbers,
    /// multilabel for several columns of 0 and 1, otherwise regression]
    #[arg(long, value_parser = one_of(&Task::ALL, Task::name))]
    task: Option<Task>,

    /// Columns to one-hot encode whatever they hold, such as numbers that are ids
    #[arg(long, value_name = "COLUMNS")]
    categorical: Vec<String>,

    /// Columns to leave out, such as id,name
    #[arg(long, value_name = "COLUMNS")]
    ignore: Vec<String>,

    /// The column that weights the training rows
    #[arg(long, value_name = "COLUMN", conflicts_with = "weights")]
    weight: Option<String>,

    /// A file with one weight for each row of DATA
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,

    /// Multiply every number by this, now and in prediction [default: 1/255 for images of bytes,
    /// 1/deviation for each column of a table, otherwise 1]
    #[arg(long, value_name = "FACTOR", value_parser = parse_scale)]
    scale: Option<f64>,
}

impl EncodingArgs {
    pub fn weights_file(&self) -> Option<&Path> {
        self.weights.as_deref()
    }

    /// These arguments, added to what the model asks for.
    pub fn choices<'a>(&'a self, for_model: TrainingChoices<'a>) -> TrainingChoices<'a> {
        TrainingChoices {
            task: self.task.or(for_model.task),
            categorical: &self.categorical,
            ignore: &self.ignore,
            scale: self.scale,
            weight_column: self.weight.as_deref(),
            weights_file: self.weights_file(),
            ..for_model
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct DataArgs {
    #[command(flatten)]
    train: LabelledArgs,

    #[command(flatten)]
    encoding: EncodingArgs,

    /// Rows that decide when to stop and which weights to keep
    #[arg(long, value_name = "DATA")]
    validation: Option<PathBuf>,

    /// The targets of --validation, if they are in a file of their own
    #[arg(long, value_name = "FILE", requires = "validation")]
    validation_labels: Option<PathBuf>,

    /// Rows to score after training; they never affect the fit
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,

    /// The targets of --test, if they are in a file of their own
    #[arg(long, value_name = "FILE", requires = "test")]
    test_labels: Option<PathBuf>,

    #[command(flatten)]
    read: ReadArgs,
}

/// Everything that [`DataArgs`] names, in memory or mapped.
pub struct TrainingData {
    pub schema: Schema,
    pub train: Examples,
    pub validation: Option<Examples>,
    pub test: Option<Examples>,
}

impl DataArgs {
    /// Every file that will be read.
    pub fn paths(&self) -> Vec<&Path> {
        let optional = [
            &self.train.labels,
            &self.encoding.weights,
            &self.validation,
            &self.validation_labels,
            &self.test,
            &self.test_labels,
        ];
        optional
            .into_iter()
            .flatten()
            .chain([&self.train.data])
            .map(PathBuf::as_path)
            .collect()
    }

    /// Reads every file, so that a bad test file is found before training and not after it.
    pub fn load(&self, model: &ModelArgs, threads: Option<usize>) -> Result<TrainingData> {
        let options = self.read.options(threads);
        let choices = self.encoding.choices(model.choices());
        let (schema, train) =
            read_training(&self.train.source(&options), &choices).map_err(suggest_convert)?;
        let held_out = |path: &Option<PathBuf>, labels: &Option<PathBuf>| {
            let read = |path| {
                read_examples(
                    &DataSource {
                        path,
                        labels: labels.as_deref(),
                        targets: &[],
                        options: &options,
                    },
                    &schema,
                )
            };
            path.as_deref().map(read).transpose()
        };
        let validation = held_out(&self.validation, &self.validation_labels)?;
        let test = held_out(&self.test, &self.test_labels)?;

        for examples in [Some(&train), validation.as_ref(), test.as_ref()]
            .into_iter()
            .flatten()
        {
            examples.notes.iter().for_each(console::note);
        }
        Ok(TrainingData {
            schema,
            train,
            validation,
            test,
        })
    }
}

fn suggest_convert(error: Error) -> anyhow::Error {
    match &error {
        Error::Read { cause, .. } if cause.kind() == ErrorKind::OutOfMemory => {
            anyhow!("{error}; asvrg convert makes a file that trains without being loaded")
        }
        _ => error.into(),
    }
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    match (numerator.parse::<f64>(), denominator.parse::<f64>()) {
        (Ok(top), Ok(bottom)) if (top / bottom).is_normal() && top / bottom > 0.0 => {
            Ok(top / bottom)
        }
        _ => Err("expected a positive number or fraction, such as 0.01 or 1/255"),
    }
}
