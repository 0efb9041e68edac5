//! The `asvrg` command. Results go to standard output, everything else to standard error.

mod args;
mod commands;
mod config;
mod console;
mod predictions;
mod progress;
mod report;
mod scores;
mod signals;
mod speedup;
mod summary;

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use commands::{
    completions::Completions, convert::Convert, eval::Eval, export::Export, inspect::Inspect,
    predict::Predict, recommend::Recommend, speedup::Speedup, theory::Theory, train::Train,
};

/// Trains neural networks, linear models and factorization machines on all cores by asynchronous SVRG.
#[derive(Parser)]
#[command(name = "asvrg", version, max_term_width = 100)]
enum Command {
    Train(Box<Train>),
    Predict(Predict),
    Eval(Eval),
    Recommend(Recommend),
    Convert(Box<Convert>),
    Inspect(Inspect),
    Export(Export),
    Speedup(Box<Speedup>),
    Theory(Theory),
    Completions(Completions),
}

impl Command {
    fn run(&self) -> Result<()> {
        signals::install().context("cannot handle signals")?;
        match self {
            Self::Train(train) => train.run(),
            Self::Predict(predict) => predict.run(),
            Self::Eval(eval) => eval.run(),
            Self::Recommend(recommend) => recommend.run(),
            Self::Convert(convert) => convert.run(),
            Self::Inspect(inspect) => inspect.run(),
            Self::Export(export) => export.run(),
            Self::Speedup(speedup) => speedup.run(),
            Self::Theory(theory) => theory.run(),
            Self::Completions(completions) => completions.run(Self::command()),
        }
    }
}

/// Runs the command with these arguments, the program's name left out, and returns its exit status.
///
/// The process should do nothing else: this installs signal handlers, and exits on bad usage.
pub fn run(arguments: Vec<OsString>) -> u8 {
    asvrg_io::share_one_heap_under_a_limit();
    asvrg_io::keep_freed_blocks();
    console::remember_command_line(&arguments);
    let outcome = Command::parse_from([OsString::from("asvrg")].into_iter().chain(arguments)).run();
    if let Err(error) = &outcome {
        console::note(format_args!("error: {error:#}"));
    }
    signals::exit_status().unwrap_or(outcome.is_err().into())
}
