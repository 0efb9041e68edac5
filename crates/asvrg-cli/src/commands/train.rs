//! `asvrg train`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use asvrg::{Monitor, Options, Report, StopReason, available_threads};
use asvrg_io::{
    Examples, Fingerprint, ModelConfig, ModelFile, ModelKind, Output, Schema, Task, counted,
};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::theory::explain_step;
use crate::args::{CheckpointArgs, DataArgs, FitArgs, TrainingData};
use crate::config;
use crate::console::{self, rounded};
use crate::progress::Progress;
use crate::report::FitReport;
use crate::scores::Scores;
use crate::{signals, summary};

const DEFAULT_OUTPUT: &str = "model.safetensors";

/// Fit a model and save it
#[derive(Args)]
#[command(
    // So that `--step -1` is refused for its value, not taken for an unknown flag.
    allow_negative_numbers = true,
    after_help = "Examples:
  asvrg train examples/digits-train.csv --target digit --test examples/digits-test.csv
  asvrg train sales.csv --target churned --categorical store --ignore customer_id
  asvrg train images.npy --labels labels.npy --hidden 256,128 -o images.safetensors
  asvrg train reviews.svm --l1 1e-5 --checkpoint reviews.checkpoint
  asvrg train ratings.csv --model mf --rank 32"
)]
pub struct Train {
    /// Where to save the model [default: model.safetensors, numbered if that exists]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    report: FitReport,

    /// Threads to read and train on [default: all that pay]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    #[command(flatten)]
    data: DataArgs,

    #[command(flatten)]
    fit: FitArgs,

    #[command(flatten)]
    long: CheckpointArgs,
}

impl Train {
    pub fn run(&self) -> Result<()> {
        let mut inputs = self.data.paths();
        let mut options = Options {
            time_limit: self.long.time_limit,
            ..self.fit.options(self.threads)?
        };
        options.validate()?;
        let output = match &self.output {
            Some(path) => Output::replacing(path, &inputs)?,
            None => Output::numbered(Path::new(DEFAULT_OUTPUT))?,
        };
        let checkpoint_output = self.long.output(&inputs, &output)?;
        inputs.extend(self.long.resumed()?);
        let curves = self.report.prepare(&inputs, &mut options)?;
        curves.require_other_than([&output].into_iter().chain(&checkpoint_output))?;

        let started = Instant::now();
        let TrainingData {
            schema,
            train,
            validation,
            test,
        } = self.data.load(&self.fit.model, self.threads)?;
        let read_seconds = started.elapsed().as_secs_f64();
        let (kind, config) = self.fit.model.config(&schema.input)?;
        let target = &schema.target;
        let train_set = train.dataset(target)?;
        let validation_set = validation
            .as_ref()
            .map(|rows| rows.dataset(target))
            .transpose()?;
        // Only to check it while no time has been spent.
        test.as_ref().map(|rows| rows.dataset(target)).transpose()?;
        announce(&schema, &train, kind, &config, &options);
        config::require_memory(&config, &schema, &train.features, &options)?;

        let settings = self.fit.settings(kind, self.threads)?;
        let fingerprint =
            || Fingerprint::new(&schema, &train, validation.as_ref(), settings.clone());
        let checkpoints = checkpoint_output
            .map(|output| self.long.start(output, fingerprint()))
            .transpose()?;

        signals::defer(true);
        let (model, mut report) = {
            let progress = Progress::new();
            let mut monitor = Monitor::default()
                .observe(|record| progress.show(record))
                .cancel_on(&signals::STOP);
            if let Some(checkpoints) = &checkpoints {
                monitor = checkpoints.attach(monitor);
            }
            config
                .fit_from(
                    None,
                    &train_set,
                    validation_set.as_ref(),
                    &options,
                    &mut monitor,
                )
                .map_err(|cause| train.features.blame(cause))?
        };
        let mut file = ModelFile {
            model,
            schema,
            training: json!({}),
        };

        // After a signal there is time only to save, and never over a model that was finished.
        let interrupted = report.stop_reason == StopReason::Cancelled;
        let score = |file: &ModelFile, rows: Option<&Examples>| {
            let rows = rows.filter(|_| signals::exit_status().is_none())?;
            // The model matters more than its scores.
            Scores::of(file, rows, options.threads)
                .inspect_err(|error| console::note(format_args!("not scored: {error:#}")))
                .ok()
        };
        let mut scores = AllScores {
            train: score(&file, Some(&train)),
            validation: match report.held_out.take() {
                Some(held) => Some(Scores::of_held_out(&file, &train, held)),
                None => score(&file, validation.as_ref()),
            },
            test: None,
        };
        // No times and no test scores, so that the same fit always gives the same bytes.
        file.training = json!({
            "settings": settings,
            "fit": {
                "stop_reason": report.stop_reason,
                "passes": report.passes,
                "objective": report.objective,
                "validation_loss": report.validation_loss,
            },
            "scores": {"train": scores.train, "validation": scores.validation},
        });
        let path = file.save(&if interrupted {
            output.sibling("interrupted")
        } else {
            output
        })?;
        if signals::exit_status().is_none() {
            signals::defer(false);
            curves.write(&report)?;
        }
        explain_step(&report);
        if let Some(rows) = test.filter(|_| !interrupted) {
            scores.test = Some(Scores::of(&file, &rows, options.threads).map_err(|error| {
                error.context(format!("saved {}, but cannot score it", path.display()))
            })?);
        }

        let outcome = Outcome {
            model: path.display().to_string(),
            task: file.schema.target.task,
            read_seconds,
            fit_seconds: report.seconds,
            scores,
            report,
        };
        if self.json {
            console::print_json(&outcome)
        } else {
            console::print(|out| outcome.write_text(out))
        }
    }
}

/// Says what was understood, while a misunderstanding is still cheap to interrupt.
fn announce(
    schema: &Schema,
    train: &Examples,
    kind: ModelKind,
    config: &ModelConfig,
    options: &Options,
) {
    let threads = match options.threads {
        _ if options.solver.is_serial() => counted(1, "thread"),
        Some(threads) => counted(threads, "thread"),
        None => format!("up to {}", counted(available_threads(), "thread")),
    };
    let model = [
        vec![kind.name().to_owned()],
        config::shape(config),
        vec![format!("solver {}", options.method()), threads],
    ];
    summary::announce(schema, train.features.rows(), train.weights.is_some());
    console::note(format_args!("model       {}", model.concat().join(", ")));
}

fn in_words(reason: StopReason) -> &'static str {
    match reason {
        StopReason::Converged => "converged",
        StopReason::Plateau => "the objective no longer fell",
        StopReason::EarlyStopping => "the validation loss no longer fell; kept the best weights",
        StopReason::PassLimit => "at the limit of passes (--passes sets it)",
        StopReason::TimeLimit => "at the --time-limit",
        StopReason::Cancelled => "by a signal; kept the best weights so far",
    }
}

/// What `train` prints.
#[derive(Serialize)]
struct Outcome {
    model: String,
    task: Task,
    read_seconds: f64,
    fit_seconds: f64,
    scores: AllScores,
    #[serde(flatten)]
    report: Report,
}

#[derive(Serialize)]
struct AllScores {
    train: Option<Scores>,
    validation: Option<Scores>,
    test: Option<Scores>,
}

impl Outcome {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let report = &self.report;
        writeln!(out, "stopped     {}", in_words(report.stop_reason))?;
        let threads = counted(report.threads, "thread");
        writeln!(
            out,
            "work        {:.1} passes in {:.2} s on {threads}",
            report.passes, report.seconds
        )?;
        write!(out, "objective   {}", rounded(report.objective))?;
        for (name, value) in [
            ("gradient norm", report.gradient_norm),
            ("validation loss", report.validation_loss),
        ] {
            if let Some(value) = value {
                write!(out, ", {name} {}", rounded(value))?;
            }
        }
        writeln!(out)?;
        let AllScores {
            train,
            validation,
            test,
        } = &self.scores;
        for (name, scores) in [
            ("train", train.as_ref()),
            ("validation", validation.as_ref()),
            ("test", test.as_ref()),
        ] {
            if let Some(scores) = scores {
                writeln!(out, "{name:<12}{scores}")?;
            }
        }
        writeln!(out, "saved       {}", self.model)
    }
}
