//! A factorization machine from rows that lie in shards.

use super::plan::{Trial, choose, conclude, last_run};
use super::search::Recipe;
use super::trainer::Trainer;
use super::{Fm, FmConfig};
use crate::cluster::Transport;
use crate::cluster::driver::{Driver, Link};
use crate::cluster::layout::Layout;
use crate::cluster::message::{Model, Reading, Sums, Task};
use crate::cluster::shard::Prepared;
use crate::cluster::sparse::{self, SparseGuide};
use crate::cluster::stochastic::{Guide, StochasticEngine, are_alike};
use crate::data::{Columns, Dataset, Survey, TargetScaling, Terms};
use crate::kernel::record_width;
use crate::parallel::Team;
use crate::prepare::{holdout_share_of, require_size};
use crate::random::Stream;
use crate::real::Aligned;
use crate::solver::{Ledger, Setup, Workload, run};
use crate::{Monitor, Options, Report, Result};

impl FmConfig {
    /// As [`fit`](Self::fit), for the rows of all the [shards](crate::cluster) that `transport`
    /// reaches. Each shard holds out its own validation rows.
    pub fn fit_shards(
        &self,
        transport: &mut dyn Transport,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Fm, Report)> {
        self.validate()?;
        let mut ledger = Ledger::start(options, monitor)?;
        let driver = Driver::new(transport, &self.class_weights, options, ledger.key)?;
        let (sample, terms) = driver.sample()?;
        let lanes = sample.targets.outputs() * (self.rank + 1);
        require_size(sample.rows.columns() as f64 * lanes as f64)?;
        let (recoding, scaling) = (
            driver.recoding(Columns::Robust(None))?.0,
            TargetScaling::estimate(&sample.targets, &terms),
        );
        let workload = Workload::of_rows(&sample.rows, record_width(lanes), options, 8, false);
        let holdout = holdout_share_of(self.holdout, (driver.census.rows(), &sample.rows), options);

        let mut totals = driver.agree((&recoding, &scaling), Reading::Evened, holdout)?;
        let mut survey = driver.survey(&recoding, &totals)?;
        let trainer = self.trainer(&sample, &survey, &scaling, &driver.team);
        let runs = Runs {
            driver: &driver,
            trainer,
            terms: &terms,
        };
        let trials = driver.setup(options, totals.terms, workload)?;
        let alike = runs.begin(
            Trainer::usual_recipe(trials.terms),
            1.0,
            &trials,
            |link, guide, x| are_alike(link, guide, &x, &trials),
        )?;
        let mut best = None;
        if totals.held > 0 {
            let (trials, free_priors) = (trials.probing(!alike), self.l2.is_none());
            best = choose(
                trials.terms,
                free_priors,
                &trials,
                monitor,
                &mut ledger,
                |recipe, stage, monitor, ledger| {
                    let (x, report) = runs.train(recipe, alike, stage, monitor, ledger)?;
                    let loss = runs.link(recipe, 0.0).validation_loss(&x)?;
                    Ok(Trial {
                        recipe,
                        x,
                        loss,
                        report,
                    })
                },
            )?;
            totals = driver.agree((&recoding, &scaling), Reading::Evened, 0.0)?;
            survey = driver.survey(&recoding, &totals)?;
        }

        let trainer = self.trainer(&sample, &survey, &scaling, &driver.team);
        let runs = Runs {
            driver: &driver,
            trainer,
            terms: &terms,
        };
        let setup = driver
            .setup(options, totals.terms, workload)?
            .probing(!alike);
        let (recipe, last) = last_run(best.as_ref(), &setup, &ledger);
        let (mut x, mut report) = runs.train(recipe, alike, &last, monitor, &mut ledger)?;
        conclude(
            (&mut x, &mut report),
            best,
            &last,
            &scaling,
            monitor.cancel.is_set(),
        );
        Ok((runs.trainer.model(recipe, &x)?, report))
    }

    pub(crate) fn answer(
        &self,
        (recipe, passes): (Recipe, f64),
        shard: &Prepared,
        task: Task,
    ) -> Result<Sums> {
        let team = Team::new(1)?;
        let trainer = self.trainer(&shard.data, &shard.survey, &shard.targets, &team);
        let terms = (&shard.terms, &shard.survey.usage[..]);
        Prepared::laid_out(&layout(&trainer, recipe), task, |task| {
            trainer.with_sum(recipe, terms, shard.all_terms, |sum| {
                sparse::answer(shard, sum, Trainer::pace(passes), task)
            })
        })
    }

    fn trainer<'a>(
        &'a self,
        train: &'a Dataset,
        survey: &'a Survey,
        scaling: &'a TargetScaling,
        team: &'a Team,
    ) -> Trainer<'a> {
        Trainer {
            config: self,
            train,
            survey,
            scaling,
            team,
            start: None,
        }
    }
}

fn layout(trainer: &Trainer, recipe: Recipe) -> Layout {
    let lanes = trainer.train.targets.outputs() * (trainer.rank(recipe) + 1);
    Layout::of_records(trainer.survey.design.columns, lanes)
}

/// Runs under one brief. The trainer has the rows of the sample, which has `terms`.
struct Runs<'a, 't> {
    driver: &'a Driver<'t>,
    trainer: Trainer<'a>,
    terms: &'a Terms,
}

impl<'t> Runs<'_, 't> {
    fn link(&self, recipe: Recipe, passes: f64) -> Link<'_, 't> {
        let model = Model::Fm(self.trainer.config.clone(), recipe, passes);
        self.driver.link(model, layout(&self.trainer, recipe))
    }

    /// Calls `body` with all that a run of so many `passes` begins with.
    fn begin<R>(
        &self,
        recipe: Recipe,
        passes: f64,
        setup: &Setup,
        body: impl FnOnce(&Link, &mut dyn Guide, Aligned<f32>) -> R,
    ) -> R {
        let (trainer, all) = (&self.trainer, Terms::uniform(setup.terms));
        trainer.with_sum(recipe, (&all, &trainer.survey.usage), setup.terms, |sum| {
            let x = trainer.starting_point(recipe, &sum, setup.key.stream(Stream::Initialisation));
            let mut guide = SparseGuide::new(&sum, (trainer.survey, self.terms), trainer.team);
            body(&self.link(recipe, passes), &mut guide, x)
        })
    }

    fn train(
        &self,
        recipe: Recipe,
        alike: bool,
        setup: &Setup,
        monitor: &mut Monitor,
        ledger: &mut Ledger,
    ) -> Result<(Aligned<f32>, Report)> {
        self.begin(
            recipe,
            setup.stage_limit - ledger.passes,
            setup,
            |link, guide, mut x| {
                let mut engine =
                    StochasticEngine::new((link, guide), (alike, false), setup, monitor.cancel);
                ledger.start_over();
                run(&mut engine, &mut x, setup, monitor, ledger).map(|report| (x, report))
            },
        )
    }
}
