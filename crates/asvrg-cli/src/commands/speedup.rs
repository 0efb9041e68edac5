//! `asvrg speedup`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use asvrg::{Solver, available_threads};
use asvrg_io::Output;
use clap::{Args, value_parser};
use serde::Serialize;

use crate::args::{DataArgs, FitArgs};
use crate::config;
use crate::speedup::{HEADER, Plan, Row, Study, write_rows, write_traces};
use crate::{console, report};

const REPORT: &str = "report.html";

/// Measure how much sooner more workers reach one objective, as the paper does
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    mut_arg("solver", |solver| solver.default_value(Solver::AsvrgWild.name())),
    mut_arg("passes", |passes| passes.default_value("20")),
    mut_arg("simulate_workers", |workers| workers.hide(true)),
    after_help = "Example:
  asvrg speedup examples/digits-train.csv --target digit --scale 1/16 --batch 10 \\
      --threads 1,2,4,20 --out study"
)]
pub struct Speedup {
    /// The directory for speedup.csv, traces.csv and report.html
    #[arg(short, long, value_name = "DIR", default_value = "speedup")]
    out: PathBuf,

    /// The numbers of workers to compare; 1 is always among them
    #[arg(
        long,
        value_name = "COUNTS",
        value_delimiter = ',',
        default_value = "1,2,4,8,12,16,20"
    )]
    threads: Vec<usize>,

    /// The most real threads; more workers are simulated [default: the cores available]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    cores: Option<u16>,

    /// Runs for each count, with seeds that count up from --seed, or from 1
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u64).range(1..=1000))]
    seeds: u64,

    /// The objective to reach [default: what the serial runs reach in three quarters of --passes]
    #[arg(long, value_name = "VALUE")]
    target_loss: Option<f64>,

    /// Save time by ending each run once it has reached the target
    #[arg(long)]
    stop_at_target: bool,

    /// Leave out the curves of SVRG, SGD and Hogwild
    #[arg(long)]
    no_baselines: bool,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    data: DataArgs,

    #[command(flatten)]
    fit: FitArgs,
}

impl Speedup {
    pub fn run(&self) -> Result<()> {
        let options = self.fit.options(None)?;
        let plan = Plan {
            options,
            counts: self.threads.clone(),
            cores: self.cores.map_or_else(available_threads, usize::from),
            seeds: self.seeds,
            target: self.target_loss,
            stop_at_target: self.stop_at_target,
            baselines: !self.no_baselines,
        };
        plan.validate()?;
        fs::create_dir_all(&self.out)
            .with_context(|| format!("cannot make the directory {}", self.out.display()))?;
        let output = |name| Output::replacing(&self.out.join(name), &self.data.paths());
        let (table, traces, page) = (
            output("speedup.csv")?,
            output("traces.csv")?,
            output(REPORT)?,
        );

        let data = self.data.load(&self.fit.model, None)?;
        let (_, config) = self.fit.model.config(&data.schema.input)?;
        config::require_memory(&config, &data.schema, &data.train.features, &plan.options)?;
        let target = &data.schema.target;
        let train = data.train.dataset(target)?;
        let validation = data
            .validation
            .as_ref()
            .map(|rows| rows.dataset(target))
            .transpose()?;
        let study = plan.run(&|options, monitor| {
            let fitted = config.fit_from(None, &train, validation.as_ref(), options, monitor);
            fitted.map(|(_model, report)| report)
        });
        let study = study.map_err(|error| match error.downcast() {
            Ok(cause) => data.train.features.blame(cause).into(),
            Err(error) => error,
        })?;

        let rows = study.rows();
        write_rows(&table, &rows)?;
        write_traces(&traces, &study)?;
        report::write_speedup(&page, &study, &rows)?;
        study.caveats().iter().for_each(console::note);
        if self.json {
            let Study {
                solver,
                step,
                target,
                ..
            } = study;
            console::print_json(&Outcome {
                solver,
                step,
                target_loss: target,
                rows,
            })
        } else {
            console::print(|out| self.write_text(out, &study, &rows))
        }
    }

    fn write_text(&self, out: &mut dyn Write, study: &Study, rows: &[Row]) -> io::Result<()> {
        for (name, value) in study.facts() {
            writeln!(out, "{name:<12}{value}")?;
        }
        writeln!(out, "report      {}\n", self.out.join(REPORT).display())?;
        let mut lines = vec![HEADER.map(str::to_owned)];
        lines.extend(rows.iter().map(Row::cells));
        let width = |column: usize| {
            lines
                .iter()
                .map(|line| line[column].chars().count())
                .fold(0, usize::max)
        };
        for line in &lines {
            let cells = line
                .iter()
                .enumerate()
                .map(|(column, cell)| format!("{cell:0$}  ", width(column)));
            writeln!(out, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

/// What `speedup --json` prints.
#[derive(Serialize)]
struct Outcome {
    solver: Solver,
    step: Option<f64>,
    target_loss: f64,
    rows: Vec<Row>,
}
