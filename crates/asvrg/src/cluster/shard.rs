//! One place's rows, and its answers.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::sync::{Mutex, PoisonError};

use super::census::{Census, Form};
use super::layout::Layout;
use super::message::{
    Leg, Model, Plan, Reading, Reply, Request, Sums, Task, Totals, Window, decode, encode, misfit,
};
use super::sample::Sample;
use crate::data::{Design, Survey, TargetScaling, Terms, Usage, measure};
use crate::parallel::Team;
use crate::random::Key;
use crate::solver::{Cycle, Epoch, Place, Setup, Workload};
use crate::{Dataset, Options, Result};

/// Some of a fit's rows. All shards of a fit must have the same columns and kind of targets, but
/// any of them may lack classes or columns that others have.
pub struct Shard<'a> {
    data: Dataset<'a>,
    index: u64,
    threads: usize,
    /// Only saves time: it follows from the brief.
    prepared: Mutex<Option<Prepared<'a>>>,
}

impl<'a> Shard<'a> {
    /// Each shard of a fit needs its own `index`, which seeds its random draws. An answer uses up
    /// to this many `threads`.
    pub fn new(data: Dataset<'a>, index: usize, threads: usize) -> Self {
        Self {
            data,
            index: index as u64,
            threads: threads.max(1),
            prepared: Mutex::default(),
        }
    }

    /// The reply to `request`, which came with `brief`. It does not depend on what was asked before.
    pub fn answer(&self, brief: &[u8], request: &[u8]) -> Result<Vec<u8>> {
        let mut kept = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        let reply = match decode(request)?.0 {
            Request::Census => Reply::Census(Census::of(&self.data, &Team::new(self.threads)?)?),
            Request::Sample {
                class_weights,
                share,
                key,
            } => {
                let key = key.child(self.index);
                Reply::Sample(Sample::draw(
                    &self.data,
                    class_weights.as_deref(),
                    share,
                    key,
                ))
            }
            Request::Totals => Reply::Totals(self.prepare(&mut kept, brief)?.totals()?),
            Request::Work(model, task) => self.prepare(&mut kept, brief)?.work(&model, *task)?,
        };
        encode(&reply)
    }

    fn prepare<'k>(
        &self,
        kept: &'k mut Option<Prepared<'a>>,
        brief: &[u8],
    ) -> Result<&'k Prepared<'a>> {
        let same_plan = |old: &Prepared| brief.starts_with(&old.brief[..old.plan_len]);
        let mut prepared = match kept.take().filter(same_plan) {
            Some(prepared) => prepared,
            None => Prepared::new(self, brief)?,
        };
        if prepared.brief != brief {
            prepared.take_totals(brief)?;
        }
        Ok(kept.insert(prepared))
    }
}

/// A shard's rows as the brief has them.
pub(crate) struct Prepared<'a> {
    brief: Vec<u8>,
    plan_len: usize,
    reading: Reading,
    index: u64,
    threads: usize,
    pub data: Dataset<'a>,
    /// Its usage is that of all shards.
    pub survey: Survey<'a>,
    pub targets: TargetScaling,
    /// The terms to train on, here and in all shards. Those of all shards have a mean weight of 1.
    pub terms: Terms,
    pub all_terms: usize,
    /// The same terms before the totals were known, and the usage of either.
    planned: Terms,
    own_usage: OnceCell<Vec<Usage>>,
    pub held: Terms,
    /// The last probe of a dense model and its gradient, which the next leg will want.
    pub probed: RefCell<Option<(Probe, Vec<f32>)>>,
}

pub(crate) type Probe = (Model, Vec<f32>, Window);

impl<'a> Prepared<'a> {
    fn new(shard: &Shard<'a>, brief: &[u8]) -> Result<Self> {
        let ((plan, rest), data) = (decode::<Plan>(brief)?, shard.data);
        if plan.form != Form::of(&data) {
            return Err(misfit());
        }
        let (mut planned, mut held) = Terms::split_part(
            &data,
            (plan.class_weights.as_deref(), plan.mean_weight),
            plan.holdout,
            plan.key.child(shard.index),
        );
        let mut design = Design::new(data.rows, &plan.recoding).stored();
        if let Reading::Linear { zeros } = plan.reading {
            design = design.with_zeros(zeros);
        }
        if let Some(evening) = &plan.evening {
            [planned, held] = [planned, held].map(|terms| evening.discount(&design, &terms));
        }
        let plan_len = brief.len() - rest.len();
        Ok(Self {
            brief: brief[..plan_len].to_vec(),
            plan_len,
            reading: plan.reading,
            index: shard.index,
            threads: shard.threads,
            data,
            survey: Survey {
                design,
                evening: None,
                recoding: plan.recoding,
                usage: Vec::new(),
            },
            targets: plan.targets,
            terms: Terms::uniform(0),
            all_terms: 0,
            planned,
            own_usage: OnceCell::new(),
            held,
            probed: RefCell::default(),
        })
    }

    fn take_totals(&mut self, brief: &[u8]) -> Result<()> {
        let totals = match &brief[self.plan_len..] {
            [] => Totals::default(),
            rest => decode(rest)?.0,
        };
        let growth = if totals.terms > 0 {
            totals.terms as f64 / totals.weight
        } else {
            1.0
        };
        (self.terms, self.all_terms) = (self.planned.clone().scaled(growth), totals.terms);
        if growth != 1.0 {
            self.own_usage.take();
        }
        (self.survey.usage, self.brief) = (totals.usage, brief.to_vec());
        self.probed.take();
        Ok(())
    }

    fn totals(&self) -> Result<Totals> {
        let with_usage = self.reading != Reading::Dense;
        let (terms, weight) = (self.planned.len(), self.planned.weight());
        let usage = match with_usage {
            true if terms == 0 => vec![Usage::default(); self.survey.design.columns],
            true => measure(&self.survey.design, &self.planned, &self.team(terms)?)?,
            false => Vec::new(),
        };
        if with_usage && self.all_terms == 0 {
            self.own_usage.get_or_init(|| usage.clone());
        }
        Ok(Totals {
            terms,
            weight,
            held: self.held.len(),
            usage,
        })
    }

    fn work(&self, model: &Model, task: Task) -> Result<Reply> {
        let terms = match &task {
            _ if self.all_terms == 0 => return Err(misfit()),
            Task::Sweep { .. } => self.terms.len(),
            Task::Validate { .. } => self.held.len(),
            Task::Probe { window, .. }
            | Task::Train {
                leg: Leg { window, .. },
                ..
            } => self.positions(window).len(),
        };
        if terms == 0 {
            return Ok(Reply::Nothing);
        }
        Ok(Reply::Sums(match model {
            Model::Linear(config) => config.answer(self, task),
            Model::Fm(config, recipe, passes) => config.answer((*recipe, *passes), self, task),
            Model::Mlp(config) => config.answer(self, task),
        }?))
    }

    /// Has `answer` work on padded vectors.
    pub fn laid_out(
        layout: &Layout,
        mut task: Task,
        answer: impl FnOnce(Task) -> Result<Sums>,
    ) -> Result<Sums> {
        task.unpack(layout)?;
        let mut sums = answer(task)?;
        sums.pack(layout);
        Ok(sums)
    }

    /// Threads for a sweep over so many `terms`.
    pub fn team(&self, terms: usize) -> Result<Team> {
        Team::new(self.threads.min(terms.div_ceil(256)).max(1))
    }

    fn positions(&self, window: &Window) -> std::ops::Range<usize> {
        let position = |passes: f64| (passes * self.terms.len() as f64).round() as usize;
        position(window.from)..position(window.to)
    }

    /// The window's terms, in the order of their rows.
    pub fn window(&self, window: &Window) -> Cow<'_, Terms> {
        let (n, positions) = (self.terms.len(), self.positions(window));
        if positions.len() == n {
            return Cow::Borrowed(&self.terms);
        }
        let key = window.key.child(self.index);
        let mut terms: Vec<usize> = positions
            .map(|i| key.child((i / n) as u64).shuffled(i % n, n))
            .collect();
        terms.sort_unstable();
        Cow::Owned(self.terms.select(&terms))
    }

    /// How a [`window`](Self::window)'s terms use the columns.
    pub fn usage(&self, terms: &Terms, team: &Team) -> Result<Cow<'_, [Usage]>> {
        let is_whole = terms.len() == self.terms.len();
        if let Some(usage) = self.own_usage.get().filter(|_| is_whole) {
            return Ok(usage.into());
        }
        let usage = measure(&self.survey.design, terms, team)?;
        Ok(match is_whole {
            true => self.own_usage.get_or_init(|| usage).into(),
            false => usage.into(),
        })
    }

    /// The seed for all that is random within a window.
    pub fn key(&self, window: &Window) -> Key {
        window.key.child(window.from.to_bits()).child(self.index)
    }

    /// The sizes of a leg over so many `terms`, and its epoch.
    pub fn plan_leg(
        &self,
        leg: &Leg,
        terms: usize,
        workload: Workload,
    ) -> Result<(Setup, Epoch, Place)> {
        let updates = (terms as f64 / leg.batch as f64).round().max(1.0);
        let options = Options {
            batch: Some(terms / updates as usize),
            seed: leg.repeatable.then_some(0),
            cache_bytes: 0,
            ..Options::default()
        };
        let (key, threads) = (self.key(&leg.window), self.threads.min(leg.most_threads));
        let cycle = leg.cycle.map(|(from, to)| {
            let done = (from * updates / (to - from)) as u64;
            Cycle {
                updates: ((updates / (to - from)) as u64).max(done + updates as u64),
                done,
            }
        });
        let epoch = Epoch {
            cycle,
            ..Epoch::constant(updates as u64, false, leg.step)
        };
        let place = Place {
            updates_before: 0,
            noise: key,
        };
        Ok((
            Setup::within(&options, key, terms, workload, || threads)?,
            epoch,
            place,
        ))
    }
}
