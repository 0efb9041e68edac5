//! A fit's side of the conversation with its shards.

use std::cell::RefCell;

use super::Transport;
use super::census::Census;
use super::layout::Layout;
use super::message::{
    Model, Plan, Reading, Reply, Request, Sums, Task, Totals, decode, encode, misfit,
};
use super::sample::Specimen;
use crate::data::{Columns, Design, Evening, Recoding, Scaling, Survey, TargetScaling, Terms};
use crate::error::require;
use crate::parallel::Team;
use crate::random::{Key, Stream};
use crate::solver::{Setup, Workload};
use crate::{ClassWeights, Dataset, Error, Options, Result, Solver};

/// The rows that come to the fit from all shards together.
const SAMPLE_ROWS: f64 = 1024.0;

/// The shards, and what is known of them before a model's own settings come in.
pub(crate) struct Driver<'t> {
    transport: RefCell<&'t mut dyn Transport>,
    pub census: Census,
    specimen: Specimen,
    class_weights: Option<Vec<f64>>,
    mean_weight: f64,
    /// As last agreed.
    evening: RefCell<Option<Evening>>,
    key: Key,
    /// For the little work that is not the shards'.
    pub team: Team,
}

fn ask(transport: &mut dyn Transport, request: &Request) -> Result<Reply> {
    Ok(decode(&transport.ask(encode(request)?)?)?.0)
}

impl<'t> Driver<'t> {
    pub fn new(
        transport: &'t mut dyn Transport,
        class_weights: &ClassWeights,
        options: &Options,
        key: Key,
    ) -> Result<Self> {
        options.validate()?;
        let solver = options.method();
        require(
            solver == Solver::Auto,
            "solver",
            "auto for a fit over shards",
            solver,
        )?;
        for (name, given) in [
            ("warm passes", options.warm_passes.is_some()),
            ("epoch length", options.epoch_length.is_some()),
            ("simulated workers", options.simulate_workers.is_some()),
        ] {
            require(!given, name, "left out of a fit over shards", "given")?;
        }
        transport.brief(Vec::new())?;
        let census = match ask(transport, &Request::Census)? {
            Reply::Census(census) => census,
            Reply::Nothing => return Err(Error::Data("there are no rows".into())),
            _ => return Err(misfit()),
        };
        let (class_weights, mean_weight) = census.weigh(class_weights)?;
        let request = Request::Sample {
            class_weights: class_weights.clone(),
            share: SAMPLE_ROWS / census.rows() as f64,
            key: key.stream(Stream::Statistics),
        };
        let Reply::Sample(sample) = ask(transport, &request)? else {
            return Err(misfit());
        };
        Ok(Self {
            transport: RefCell::new(transport),
            specimen: sample.finish(census.form, &census.ranges),
            census,
            class_weights,
            mean_weight,
            evening: RefCell::default(),
            key,
            team: Team::new(1)?,
        })
    }

    /// Some rows from all shards, and their terms.
    pub fn sample(&self) -> Result<(Dataset<'_>, Terms)> {
        let data = self.specimen.data()?;
        Ok((data, Terms::all(&data, None)?))
    }

    /// The columns of a model with a record for each, and the density of its rows.
    pub fn recoding(&self, columns: Columns) -> Result<(Recoding, f64)> {
        let (data, terms) = self.sample()?;
        let key = self.key.stream(Stream::Statistics);
        let survey = Survey::new(&data, &terms, columns, key, &self.team)?;
        let density = survey.density(&terms);
        let recoding = Recoding {
            kept: self.census.kept_columns(),
            scaling: survey
                .recoding
                .scaling
                .map(|scaling| self.for_all_rows(scaling)),
        };
        Ok((recoding, density))
    }

    /// Makes a scaling from the sample fit for all rows: it may drop only what is constant in all.
    pub fn for_all_rows(&self, mut scaling: Scaling) -> Scaling {
        for (j, gain) in scaling
            .gain
            .iter_mut()
            .enumerate()
            .filter(|(_, gain)| **gain == 0.0)
        {
            let width = self
                .census
                .ranges
                .get(j)
                .map_or(1.0, |(low, high)| high - low);
            *gain = if width > 1e-30 { width.recip() } else { 0.0 };
        }
        scaling
    }

    /// Briefs the shards, and returns what they hold under that brief.
    pub fn agree(
        &self,
        units: (&Recoding, &TargetScaling),
        reading: Reading,
        holdout: f64,
    ) -> Result<Totals> {
        let brief = |evening: Option<&Evening>| self.brief(units, (reading, evening), holdout);
        let totals = brief(None)?;
        if !(reading == Reading::Evened && self.census.form.is_sparse) {
            return Ok(totals);
        }
        let (sample, terms) = self.sample()?;
        let evening = Evening::find(
            (&Design::new(sample.rows, units.0), &terms),
            (totals.terms, &totals.usage),
            self.key.stream(Stream::Statistics),
            |first| Ok(brief(Some(first))?.usage),
        )?;
        let totals = match &evening {
            Some(evening) => brief(Some(evening))?,
            None => totals,
        };
        self.evening.replace(evening);
        Ok(totals)
    }

    fn brief(
        &self,
        (recoding, targets): (&Recoding, &TargetScaling),
        (reading, evening): (Reading, Option<&Evening>),
        holdout: f64,
    ) -> Result<Totals> {
        let transport = &mut **self.transport.borrow_mut();
        let plan = encode(&Plan {
            form: self.census.form,
            reading,
            evening: evening.cloned(),
            recoding: recoding.clone(),
            targets: targets.clone(),
            class_weights: self.class_weights.clone(),
            mean_weight: self.mean_weight,
            holdout,
            key: self.key.stream(Stream::Holdout),
        })?;
        transport.brief(plan.clone())?;
        let Reply::Totals(mut totals) = ask(transport, &Request::Totals)? else {
            return Err(misfit());
        };
        let growth = (totals.terms as f64 / totals.weight) as f32;
        totals
            .usage
            .iter_mut()
            .for_each(|usage| usage.squares *= growth);
        transport.brief([plan, encode(&totals)?].concat())?;
        Ok(totals)
    }

    /// The sample's rows, with the usage of all.
    pub fn survey(&self, recoding: &Recoding, totals: &Totals) -> Result<Survey<'_>> {
        Ok(Survey {
            design: Design::new(self.specimen.data()?.rows, recoding),
            recoding: recoding.clone(),
            usage: totals.usage.clone(),
            evening: self.evening.borrow().clone(),
        })
    }

    /// The sizes of a fit of so many `terms` by the threads of one shard. `sampled` is the workload
    /// of the sample.
    pub fn setup(&self, options: &Options, terms: usize, mut sampled: Workload) -> Result<Setup> {
        if let Workload::Sparse { entries, .. } = &mut sampled {
            let expected = "left out where shards make sparse updates";
            require(options.step.fixed().is_none(), "step", expected, "given")?;
            let rows = self.specimen.data()?.rows.rows();
            *entries = (*entries as f64 * terms as f64 / rows as f64) as usize;
        }
        let threads = self
            .census
            .most_threads
            .min(options.threads.unwrap_or(usize::MAX));
        let options = Options {
            threads: None,
            ..options.clone()
        };
        Setup::within(&options, self.key, terms, sampled, || threads)
    }

    pub fn link(&self, model: Model, layout: Layout) -> Link<'_, 't> {
        Link {
            transport: &self.transport,
            model,
            layout,
            shards: self.census.shards,
        }
    }
}

/// The shards, as they work on one model.
pub(crate) struct Link<'d, 't> {
    transport: &'d RefCell<&'t mut dyn Transport>,
    model: Model,
    layout: Layout,
    pub shards: usize,
}

impl Link<'_, '_> {
    /// `None` if no shard has a term for the task.
    pub fn ask(&self, mut task: Task) -> Result<Option<Sums>> {
        task.pack(&self.layout);
        let request = Request::Work(self.model.clone(), Box::new(task));
        match ask(&mut **self.transport.borrow_mut(), &request)? {
            Reply::Nothing => Ok(None),
            Reply::Sums(mut sums) => sums.unpack(&self.layout).map(|()| Some(sums)),
            _ => Err(misfit()),
        }
    }

    pub fn validation_loss(&self, x: &[f32]) -> Result<f64> {
        let sums = self.demand(Task::Validate { x: x.to_vec() })?;
        Ok(sums.loss / sums.terms)
    }

    /// For a task that some shard must have a term for.
    pub fn demand(&self, task: Task) -> Result<Sums> {
        self.ask(task)?.ok_or_else(misfit)
    }
}
