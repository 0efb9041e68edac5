//! A network from rows that lie in shards.

use super::network::Network;
use super::objective::MlpObjective;
use super::sparse::{PACE, SparseProblem};
use super::start::random_weights;
use super::units::Units;
use super::{Mlp, MlpConfig};
use crate::cluster::Transport;
use crate::cluster::dense::{self, DenseGuide};
use crate::cluster::driver::Driver;
use crate::cluster::layout::{Block, Layout};
use crate::cluster::message::{Model, Reading, Sums, Task, misfit};
use crate::cluster::shard::Prepared;
use crate::cluster::sparse::{self, SparseGuide};
use crate::cluster::stochastic::{Guide, StochasticEngine, are_alike};
use crate::data::{Columns, Recoding, TargetScaling, Terms};
use crate::prepare::holdout_share_of;
use crate::solver::{DenseEngine, Ledger, Setup, Workload, run};
use crate::{FiniteSum, Monitor, Options, Report, Result, Rows};

fn layout(network: &Network) -> Layout {
    let blocks = network.layers.iter().map(|layer| Block {
        rows: layer.inputs + 1,
        used: layer.outputs,
        stride: layer.stride,
    });
    Layout(blocks.collect())
}

impl MlpConfig {
    /// As [`fit`](Self::fit), for the rows of all the [shards](crate::cluster) that `transport`
    /// reaches. Each shard holds out its own validation rows.
    pub fn fit_shards(
        &self,
        transport: &mut dyn Transport,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Mlp, Report)> {
        self.validate()?;
        let mut ledger = Ledger::start(options, monitor)?;
        let driver = Driver::new(transport, &self.class_weights, options, ledger.key)?;
        let ((sample, terms), team) = (driver.sample()?, &driver.team);
        let (network, loss) = (self.network::<f32>(&sample)?, sample.targets.loss());
        let holdout = holdout_share_of(self.holdout, (driver.census.rows(), &sample.rows), options);
        let cancel = monitor.cancel;
        let mut train = |network: &Network,
                         guide: &mut dyn Guide,
                         x: &mut [f32],
                         setup: &Setup,
                         held: usize| {
            let link = driver.link(Model::Mlp(self.clone()), layout(network));
            let alike = are_alike(&link, guide, x, setup)?;
            let setup = setup.clone().probing(!alike);
            let mut engine =
                StochasticEngine::new((&link, guide), (alike, held > 0), &setup, cancel);
            run(&mut engine, x, &setup, monitor, &mut ledger)
        };

        let Rows::Dense(matrix) = sample.rows else {
            let (recoding, targets) = (
                driver.recoding(Columns::Robust(None))?.0,
                TargetScaling::estimate(&sample.targets, &terms),
            );
            let totals = driver.agree((&recoding, &targets), Reading::Evened, holdout)?;
            let survey = driver.survey(&recoding, &totals)?;
            let workload =
                Workload::of_rows(&sample.rows, network.first().stride, options, 32, false);
            let setup = driver.setup(options, totals.terms, workload)?;
            let problem = SparseProblem::new((self, &network), &survey, targets, true);
            return problem.with_sum(
                (&sample, &Terms::uniform(totals.terms)),
                totals.terms,
                |sum| {
                    let mut x = problem.random_weights(sum.shape().1, &setup);
                    let mut guide = SparseGuide::new(&sum, (&survey, &terms), team);
                    let report = train(&problem.network, &mut guide, &mut x, &setup, totals.held)?;
                    Ok((problem.model(x, None, loss)?, report))
                },
            );
        };

        let workload = Workload::Dense(network.dimension());
        let setup = driver.setup(options, driver.census.rows(), workload)?;
        let mut units = self.units((matrix, &sample.targets), None, &terms, &setup, team)?;
        units.inputs = driver.for_all_rows(units.inputs);
        let recoding = Recoding {
            kept: None,
            scaling: Some(units.inputs.clone()),
        };
        let totals = driver.agree((&recoding, &units.targets), Reading::Dense, holdout)?;
        let setup = driver.setup(options, totals.terms, workload)?;
        let mut objective = self
            .objective::<f32>(&network, &units, (matrix, &sample.targets), terms, true)
            .part_of(totals.terms);
        let mut x = random_weights(&network, &units, objective.energy(), &setup);
        let on_sample = setup.stage(objective.terms(), 0.0);
        let engine = DenseEngine::new(&mut objective, None, &on_sample, team, cancel)?;
        let reported_norm = |gradient: &[f32]| units.gradient_norm(&network, gradient);
        let report = train(
            &network,
            &mut DenseGuide::new(engine, &reported_norm),
            &mut x,
            &setup,
            totals.held,
        )?;
        Ok((units.model(&network, &x, loss)?, report))
    }

    pub(crate) fn answer(&self, shard: &Prepared, task: Task) -> Result<Sums> {
        let (data, targets) = (&shard.data, shard.targets.clone());
        let network = self.network::<f32>(data)?;
        let Rows::Dense(matrix) = data.rows else {
            // Validation rows are judged with all units.
            let dropout = if matches!(task, Task::Validate { .. }) {
                0.0
            } else {
                self.dropout
            };
            let config = Self {
                dropout,
                ..self.clone()
            };
            let problem = SparseProblem::new((&config, &network), &shard.survey, targets, true);
            return Prepared::laid_out(&layout(&problem.network), task, |task| {
                problem.with_sum((data, &shard.terms), shard.all_terms, |sum| {
                    sparse::answer(shard, sum, PACE, task)
                })
            });
        };
        let inputs = shard.survey.recoding.scaling.clone().ok_or_else(misfit)?;
        let (units, rows) = (Units { inputs, targets }, (matrix, &data.targets));
        let objective = |terms| {
            self.objective::<f32>(&network, &units, rows, terms, true)
                .part_of(shard.all_terms)
        };
        let judge = |terms| MlpObjective::new(&network, &units, rows, terms);
        Prepared::laid_out(&layout(&network), task, |task| {
            dense::answer((shard, Model::Mlp(self.clone())), (objective, judge), task)
        })
    }
}
