//! What a fit and its shards say to each other.

use std::ops::AddAssign;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::census::{Census, Form};
use super::layout::Layout;
use super::sample::Sample;
use crate::data::{Evening, Recoding, TargetScaling, Usage};
use crate::fm::Recipe;
use crate::random::Key;
use crate::solver::Tally;
use crate::{Error, FmConfig, LinearConfig, MlpConfig, Result};

/// Messages have no stable format, so each begins with this.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The first part of a brief: how rows become terms, in the fit's columns and units.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub form: Form,
    pub reading: Reading,
    pub evening: Option<Evening>,
    pub recoding: Recoding,
    pub targets: TargetScaling,
    pub class_weights: Option<Vec<f64>>,
    /// Of a row, over all shards.
    pub mean_weight: f64,
    pub holdout: f64,
    pub key: Key,
}

/// How a model reads its rows.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reading {
    /// In tiles, with no use for the columns' usage.
    Dense,
    /// Into a record for each column, with or without the zeros of dense rows.
    Linear { zeros: bool },
    /// Into a record for each column, with very long sparse rows counting for less.
    Evened,
}

/// The second part: what the shards found when they followed the plan.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// The terms to train on, their weight, and the terms held out.
    pub terms: usize,
    pub weight: f64,
    pub held: usize,
    /// Empty unless the model has a record for each column.
    pub usage: Vec<Usage>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Census,
    Sample {
        class_weights: Option<Vec<f64>>,
        share: f64,
        key: Key,
    },
    Totals,
    Work(Model, Box<Task>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Model {
    Linear(LinearConfig),
    /// With the passes of this run.
    Fm(FmConfig, Recipe, f64),
    Mlp(MlpConfig),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// The loss of all terms at x and its derivatives, in double precision.
    Sweep {
        x: Vec<f64>,
        hessian: bool,
        rough: bool,
    },
    /// The loss of the terms that are held out.
    Validate { x: Vec<f32> },
    /// The loss of a window's terms, and its gradient.
    Probe { x: Vec<f32>, window: Window },
    /// One visit to a window's terms, from x.
    Train { x: Vec<f32>, leg: Leg },
}

/// The same share of every shard's terms: a stretch of one shuffle after another.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    pub key: Key,
    /// In passes.
    pub from: f64,
    pub to: f64,
}

/// An inner epoch, as far as it goes between two combinations.
#[derive(Serialize, Deserialize)]
pub(crate) struct Leg {
    pub window: Window,
    /// For sparse updates, relative to the longest that is stable on the shard.
    pub step: f64,
    pub step_is_given: bool,
    /// The shares of the annealing cycle at which it begins and ends.
    pub cycle: Option<(f64, f64)>,
    pub batch: usize,
    pub most_threads: usize,
    /// Whether the threads are to run in lock-step.
    pub repeatable: bool,
    /// The gradient over all shards, or nothing for plain stochastic steps. For sparse updates a
    /// column's is its mean over the terms that use the column.
    pub gradient: Vec<f32>,
    /// A dense engine's preconditioner and running means.
    pub state: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// From a shard that has no term for this request.
    Nothing,
    Census(Census),
    Sample(Sample),
    Totals(Totals),
    Sums(Sums),
}

/// The answer to a [`Task`], which fills the fields that it has a use for. Each is a plain sum
/// over shards. Where it says *times terms*, dividing by `terms` gives the weighted mean.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    /// The terms that were visited or, of those held out, their weight.
    pub terms: f64,
    /// Times terms.
    pub loss: f64,
    /// A sweep's gradient, times terms.
    pub gradient: Vec<f64>,
    /// The lower triangle of a sweep's Hessian, times terms.
    pub hessian: Vec<f64>,
    /// A probe's gradient or a leg's change in x, times terms or, in a table, times `columns`.
    pub vector: Vec<f32>,
    /// The squared length of each shard's own vector, times terms.
    pub squares: f64,
    /// For each column: the terms of a probe that use it, or how far a leg could settle its
    /// factors, if it has any, and its other lanes.
    pub columns: Vec<f32>,
    /// A dense engine's running means, times terms.
    pub state: Vec<f64>,
    pub tally: Tally,
}

impl Task {
    pub fn pack(&mut self, layout: &Layout) {
        match self {
            Self::Sweep { x, .. } => layout.pack(x),
            Self::Validate { x } | Self::Probe { x, .. } => layout.pack(x),
            Self::Train { x, leg } => [x, &mut leg.gradient]
                .into_iter()
                .for_each(|v| layout.pack(v)),
        }
    }

    pub fn unpack(&mut self, layout: &Layout) -> Result<()> {
        match self {
            Self::Sweep { x, .. } => layout.unpack(x),
            Self::Validate { x } | Self::Probe { x, .. } => layout.unpack(x),
            Self::Train { x, leg } => layout.unpack(x).and(layout.unpack(&mut leg.gradient)),
        }
        .ok_or_else(misfit)
    }
}

impl Sums {
    pub fn pack(&mut self, layout: &Layout) {
        layout.pack(&mut self.gradient);
        layout.pack(&mut self.vector);
    }

    pub fn unpack(&mut self, layout: &Layout) -> Result<()> {
        (layout.unpack(&mut self.gradient))
            .and(layout.unpack(&mut self.vector))
            .ok_or_else(misfit)
    }

    fn add(&mut self, other: Self) -> Result<()> {
        self.terms += other.terms;
        self.loss += other.loss;
        self.squares += other.squares;
        self.tally = self.tally.merge(other.tally);
        add_each(&mut self.gradient, other.gradient)?;
        add_each(&mut self.hessian, other.hessian)?;
        add_each(&mut self.vector, other.vector)?;
        add_each(&mut self.columns, other.columns)?;
        add_each(&mut self.state, other.state)
    }
}

impl Totals {
    fn add(&mut self, other: Self) -> Result<()> {
        self.terms += other.terms;
        self.weight += other.weight;
        self.held += other.held;
        merge_each(&mut self.usage, other.usage, |usage, other| {
            usage.count = usage.count.saturating_add(other.count);
            usage.squares += other.squares;
        })
    }
}

pub(super) fn merge_each<T>(
    ours: &mut [T],
    theirs: Vec<T>,
    merge: impl Fn(&mut T, T),
) -> Result<()> {
    if ours.len() != theirs.len() {
        return Err(misfit());
    }
    (ours.iter_mut().zip(theirs)).for_each(|(ours, theirs)| merge(ours, theirs));
    Ok(())
}

pub(super) fn add_each<T: AddAssign>(ours: &mut [T], theirs: Vec<T>) -> Result<()> {
    merge_each(ours, theirs, T::add_assign)
}

/// Joins replies to one request into one reply. They may be shards' own, or results of this
/// function. For a seeded fit to repeat bit for bit, their order and grouping must repeat.
pub fn merge(replies: &[&[u8]]) -> Result<Vec<u8>> {
    let mut total = Reply::Nothing;
    for reply in replies {
        match (&mut total, decode(reply)?.0) {
            (_, Reply::Nothing) => {}
            (Reply::Nothing, first) => total = first,
            (Reply::Census(total), Reply::Census(other)) => total.add(other)?,
            (Reply::Sample(total), Reply::Sample(other)) => total.append(other),
            (Reply::Totals(total), Reply::Totals(other)) => total.add(other)?,
            (Reply::Sums(total), Reply::Sums(other)) => total.add(other)?,
            _ => return Err(misfit()),
        }
    }
    encode(&total)
}

pub(super) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_extend(&(VERSION, message), Vec::new()).map_err(|_| misfit())
}

/// The message at the front of `bytes`, and what follows it.
pub(super) fn decode<M: DeserializeOwned>(bytes: &[u8]) -> Result<(M, &[u8])> {
    let (version, rest): (&str, _) = postcard::take_from_bytes(bytes).map_err(|_| misfit())?;
    if version != VERSION {
        return Err(Error::Worker(format!(
            "asvrg {VERSION} got a message from version {version:?}; all machines need the same"
        )));
    }
    postcard::take_from_bytes(rest).map_err(|_| misfit())
}

pub(crate) fn misfit() -> Error {
    Error::Worker("a message is damaged, or belongs to another fit or round".into())
}
