//! A linear model from rows that lie in shards.

use super::fit::wants_zeros;
use super::problem::Problem;
use super::{Linear, LinearConfig};
use crate::cluster::convex::{self, ConvexEngine};
use crate::cluster::driver::Driver;
use crate::cluster::layout::Layout;
use crate::cluster::message::{Model, Reading, Sums, Task};
use crate::cluster::shard::Prepared;
use crate::cluster::{Transport, remote, sparse};
use crate::data::{Columns, Terms};
use crate::kernel::record_width;
use crate::solver::{Ledger, Workload, run};
use crate::{Monitor, Options, Report, Result};

impl LinearConfig {
    /// As [`fit`](Self::fit), for the rows of all the [shards](crate::cluster) that `transport`
    /// reaches. The default `huber_delta` comes from a sample of them.
    pub fn fit_shards(
        &self,
        transport: &mut dyn Transport,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Linear, Report)> {
        self.validate()?;
        let mut ledger = Ledger::start(options, monitor)?;
        let driver = Driver::new(transport, &self.class_weights, options, ledger.key)?;
        let (sample, terms) = driver.sample()?;
        let (loss, outputs) = (self.checked_loss(None, &sample)?, sample.targets.outputs());
        let config = Self {
            l2: Some(self.l2_for(driver.census.total_weight())),
            ..self.clone()
        };
        let is_free = self.penalised_intercept.is_none();
        let (recoding, density) =
            driver.recoding(Columns::Standardise.when(self.intercept && is_free))?;
        let zeros = wants_zeros(density, outputs);
        let scaling = self.target_scaling(loss, &sample.targets, &terms, is_free);
        let totals = driver.agree((&recoding, &scaling), Reading::Linear { zeros }, 0.0)?;
        let (mut survey, width) = (driver.survey(&recoding, &totals)?, record_width(outputs));
        survey.design = survey.design.with_zeros(zeros);
        let workload = Workload::of_rows(&sample.rows, width, options, 1, true);
        let mut setup = driver.setup(options, totals.terms, workload)?;
        // Each epoch is then one iteration, whatever that takes.
        setup.options.epoch_length = Some(1);
        let layout = Layout::of_records(survey.design.columns, outputs);
        let link = driver.link(Model::Linear(config.clone()), layout);
        let problem = Problem {
            config: &config,
            train: &sample,
            loss,
            survey: &survey,
            scaling,
            start: None,
        };
        let mut x = problem.starting_weights(width);
        let report = problem.with_sum(&Terms::uniform(totals.terms), |sum| {
            let mut engine = ConvexEngine::new(&link, &sum, &setup, &driver.team, monitor.cancel);
            run(&mut engine, &mut x, &setup, monitor, &mut ledger)
        })?;
        Ok((problem.model(&x, width)?, report))
    }

    pub(crate) fn answer(&self, shard: &Prepared, task: Task) -> Result<Sums> {
        let problem = Problem {
            config: self,
            train: &shard.data,
            loss: self.loss_for(&shard.data.targets)?,
            survey: &shard.survey,
            scaling: shard.targets.clone(),
            start: None,
        };
        let layout = Layout::of_records(shard.survey.design.columns, shard.data.targets.outputs());
        Prepared::laid_out(&layout, task, |task| match task {
            Task::Sweep { x, hessian, rough } => problem.with_sum(&shard.terms, |sum| {
                remote::sweep(shard, sum, &x, (hessian, rough))
            }),
            task => problem.with_sum(&shard.terms, |sum| {
                sparse::answer(shard, sum, convex::PACE, task)
            }),
        })
    }
}
