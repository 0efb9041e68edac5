//! `asvrg convert`

use std::path::{Path, PathBuf};

use anyhow::Result;
use asvrg_io::{Encoding, ModelKind, Output, TrainingChoices, convert};
use clap::Args;

use crate::args::{EncodingArgs, LabelledArgs, ReadArgs, one_of};
use crate::{console, summary};

/// Encode data of any size into a file that train maps instead of loading
#[derive(Args)]
#[command(after_help = "Examples:
  asvrg convert clicks.csv.gz --target clicked --model fm -o clicks.asvrg
  asvrg convert later.csv --like clicks.asvrg -o later.asvrg
  asvrg train clicks.asvrg --model fm --validation later.asvrg")]
pub struct Convert {
    /// Where to write [default: beside DATA, ending in .asvrg, numbered if that exists]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Encode the rows as those of this converted file or model, for validation or scoring
    #[arg(long, value_name = "FILE", conflicts_with_all = ["EncodingArgs", "Purpose"])]
    like: Option<PathBuf>,

    /// Threads to read on [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    #[command(flatten, next_help_heading = "Data")]
    rows: LabelledArgs,

    #[command(flatten)]
    encoding: EncodingArgs,

    #[command(flatten)]
    purpose: Purpose,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Args)]
#[command(next_help_heading = "The model to come, where it shapes the rows of a table")]
struct Purpose {
    /// fm and mf keep any categories sparse, and mf needs only users, items and ratings
    #[arg(long, value_parser = one_of(&ModelKind::ALL, ModelKind::name))]
    model: Option<ModelKind>,

    /// Do not centre the numbers
    #[arg(long)]
    no_intercept: bool,

    /// The column of users' ids [default for mf: the first]
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,

    /// The column of items' ids [default for mf: the second]
    #[arg(long, value_name = "COLUMN")]
    item: Option<String>,
}

impl Convert {
    pub fn run(&self) -> Result<()> {
        let options = self.read.options(self.threads);
        let source = self.rows.source(&options);
        let others = [
            source.labels,
            self.encoding.weights_file(),
            self.like.as_deref(),
        ];
        let inputs: Vec<&Path> = others.into_iter().flatten().chain([source.path]).collect();
        let output = match &self.output {
            Some(path) => Output::replacing(path, &inputs)?,
            None if source.path == Path::new("-") => Output::numbered(Path::new("data.asvrg"))?,
            None => Output::numbered(&source.path.with_extension("asvrg"))?,
        };
        let Purpose {
            model,
            no_intercept,
            user,
            item,
        } = &self.purpose;
        let choices = self.encoding.choices(TrainingChoices {
            model: model.or((user.is_some() || item.is_some()).then_some(ModelKind::Mf)),
            no_intercept: *no_intercept,
            user: user.as_deref(),
            item: item.as_deref(),
            ..TrainingChoices::default()
        });
        let encoding = self
            .like
            .as_deref()
            .map_or(Encoding::Learn(&choices), Encoding::Like);

        let done = convert(&source, encoding, &output)?;
        done.notes.iter().for_each(console::note);
        summary::announce(
            &done.schema,
            done.rows,
            choices.weight_column.is_some() || choices.weights_file.is_some(),
        );
        console::note(format_args!("saved       {}", done.path.display()));
        Ok(())
    }
}
