//! `asvrg recommend`

use std::path::PathBuf;

use anyhow::{Context, Result};
use asvrg_io::{ModelFile, Recommender, counted};
use clap::Args;

use crate::args::ReadArgs;
use crate::console;
use crate::predictions::Sheet;

/// List the items with the highest predicted ratings for a user, as CSV
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Example:
  asvrg train ratings.csv --model mf -o films.safetensors
  asvrg recommend films.safetensors --user 196 --top 5 --exclude ratings.csv"
)]
pub struct Recommend {
    /// A file written by asvrg train --model mf
    model: PathBuf,

    /// The user's id
    #[arg(long, value_name = "ID")]
    user: String,

    /// How many items to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,

    /// Leave out the items that the user has in this file
    #[arg(long, value_name = "RATINGS")]
    exclude: Option<PathBuf>,

    #[command(flatten)]
    read: ReadArgs,
}

impl Recommend {
    pub fn run(&self) -> Result<()> {
        let file = ModelFile::load(&self.model)?;
        let mut recommender = Recommender::new(&file, &self.user).with_context(|| {
            format!(
                "{} does not predict one rating from a user and an item; train with --model mf",
                self.model.display()
            )
        })?;
        if !recommender.knows_user() {
            console::note(format_args!(
                "user {:?} was not seen in training, so these are the items that everyone rates best",
                self.user
            ));
        }
        if let Some(ratings) = &self.exclude {
            let excluded = recommender.exclude(ratings, &self.read.options(None))?;
            console::note(format_args!(
                "left out {} already rated",
                counted(excluded, "item")
            ));
        }
        let items = recommender.top(self.top)?;
        console::print(|out| {
            let mut sheet = Sheet::new(out);
            sheet.header(&["item", "prediction"])?;
            items
                .iter()
                .try_for_each(|&(item, rating)| sheet.row([item], &[rating]))?;
            sheet.flush()
        })
    }
}
