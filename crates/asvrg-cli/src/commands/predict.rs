//! `asvrg predict`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, ensure};
use asvrg_io::{FeatureReader, ModelFile, Output, Task, counted};
use clap::Args;

use crate::args::{DATA_HELP, ReadArgs};
use crate::console;
use crate::predictions::{Predictions, Sheet, gives_scores, header};

/// Write a prediction for each row, as CSV
#[derive(Args)]
#[command(
    after_help = "Example:\n  asvrg predict model.safetensors examples/digits-test.csv --proba -o digits.csv"
)]
pub struct Predict {
    /// A file written by asvrg train
    model: PathBuf,

    #[arg(help = DATA_HELP)]
    data: PathBuf,

    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Add a column with the probability of each class
    #[arg(long)]
    proba: bool,

    /// Threads to read and predict on [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    #[command(flatten)]
    read: ReadArgs,
}

impl Predict {
    pub fn run(&self) -> Result<()> {
        let path = self
            .output
            .as_deref()
            .filter(|&path| path != Path::new("-"));
        let output = path
            .map(|path| Output::replacing(path, &[&self.model, &self.data]))
            .transpose()?;
        let file = ModelFile::load(&self.model)?;
        self.check_proba(&file)?;
        let target = &file.schema.target;
        let mut reader = FeatureReader::open(
            &self.data,
            &self.read.options(self.threads),
            &file.schema.input,
        )?;
        let (mut rows, mut refusal) = (0, None);
        let write = |out: &mut dyn Write| {
            let mut refuse = |error: Error| {
                refusal = Some(error);
                io::Error::other("the input was refused")
            };
            let mut sheet = Sheet::new(out);
            while let Some(features) = reader.next_batch().map_err(|error| refuse(error.into()))? {
                for predictions in Predictions::in_batches(&file, &features, self.threads) {
                    let predictions = predictions.map_err(&mut refuse)?;
                    // Only now, so that a file which does not suit the model gets no output at all.
                    if rows == 0 {
                        sheet.header(&header(target, self.proba))?;
                    }
                    sheet.predictions(&predictions, target, self.proba)?;
                    sheet.flush()?;
                    rows += predictions.rows();
                }
            }
            Ok(())
        };
        let written = match output {
            Some(output) => output.write(write).map(Some).map_err(Into::into),
            None => console::print(write).map(|()| None),
        };
        let path = refusal.map_or(written, Err)?;
        reader.notes().iter().for_each(console::note);
        if let Some(path) = path {
            console::note(format_args!(
                "wrote {} to {}",
                counted(rows, "prediction"),
                path.display()
            ));
        }
        Ok(())
    }

    fn check_proba(&self, file: &ModelFile) -> Result<()> {
        let (task, name) = (file.schema.target.task, self.model.display());
        ensure!(
            !self.proba || matches!(task, Task::Classification | Task::Multilabel),
            "--proba needs a model with classes, and {name} is a {} model",
            task.name()
        );
        ensure!(
            !self.proba || !gives_scores(file),
            "--proba needs probabilities, and the {} loss of {name} gives none; train without --loss",
            file.model.loss()
        );
        Ok(())
    }
}
