//! One batch, in the units that its stream suggests.

use std::time::Instant;

use super::history::Outgrown;
use super::{Centring, History};
use crate::data::{
    Bound, ClassWeights, Dataset, Design, Recoding, Rows, Survey, TargetScaling, Terms, measure,
};
use crate::error::require;
use crate::parallel::Team;
use crate::random::Key;
use crate::solver::Ledger;
use crate::{Monitor, Options, Result, Solver};

/// What a lesson must know of its model.
pub(crate) struct Pupil<'a> {
    /// The groups of weights that each share a step.
    pub groups: usize,
    /// Whether it has an intercept that is free of the penalty.
    pub intercept: bool,
    /// Whether it begins with this batch.
    pub is_new: bool,
    pub centring: Centring<'a>,
    pub bounds: &'a [Bound],
}

pub(crate) struct Lesson<'a> {
    pub survey: Survey<'a>,
    pub terms: Terms,
    pub targets: TargetScaling,
    /// A row's mean number of non-zeros, and 1 for the bias.
    pub fan_in: f64,
    pub outgrown: Vec<Outgrown>,
    pub key: Key,
    pub team: Team,
    /// The mean weight of these terms over that of the whole stream's.
    pub(super) emphasis: f32,
    /// The caller's factor on every step.
    pub(super) step: f64,
    pub(super) began: Instant,
}

impl<'a> Lesson<'a> {
    /// Also returns the history with this batch in it.
    pub fn new(
        (batch, class_weights): (&Dataset<'a>, &ClassWeights),
        history: &History,
        Pupil {
            groups,
            intercept,
            is_new,
            centring,
            bounds,
        }: Pupil,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Self, History)> {
        let began = Instant::now();
        options.validate()?;
        let method = options.method();
        require(method == Solver::Auto, "solver", "auto for a batch", method)?;
        let is_known = *class_weights != ClassWeights::Balanced;
        require(is_known, "class weights", "given for a batch", "balanced")?;
        let (key, team) = (Ledger::start(options, monitor)?.key, Team::new(1)?);
        let class_weights = class_weights.resolve(batch)?;
        let terms = Terms::all(batch, class_weights.as_deref())?;
        let centring = match (batch.rows, centring) {
            (Rows::Dense(matrix), _) => matrix.ranges(&team).map(|_| centring)?,
            // The first rows of a sorted stream make any column look full.
            (Rows::Sparse(_), Centring::Running) => Centring::None,
            (Rows::Sparse(_), _) => centring,
        };

        let (before, mut history) = (history, history.clone());
        history.fit_to([batch.rows.columns(), batch.targets.outputs(), groups])?;
        if is_new {
            history.gradients.fill(0.0);
        } else if history.rows == 0.0 {
            history.earlier_rows = history.earlier_rows.max(1.0);
        }
        let weight = Terms::total_weight(batch, class_weights.as_deref());
        history.add(batch, &terms, bounds);
        history.weight += weight;
        let mut inputs = history.input_scaling(centring);
        inputs.bounds = bounds.to_vec();
        let outgrown = match before.rows > 0.0 {
            true => before.outgrown(centring, &inputs),
            false => Vec::new(),
        };
        let recoding = Recoding {
            kept: None,
            scaling: Some(inputs),
        };
        let design = Design::new(batch.rows, &recoding).stored();
        let mut usage = measure(&design, &terms, &team)?;
        // Over the whole stream each column is now of size 1, whatever it is in these rows.
        (usage.iter_mut()).for_each(|usage| usage.squares = usage.count as f32);
        let entries: f64 = history.columns.iter().map(|column| column.count).sum();
        let lesson = Self {
            survey: Survey {
                design,
                recoding,
                usage,
                evening: None,
            },
            targets: history.target_scaling(batch.targets.loss(), intercept),
            fan_in: 1.0 + entries / history.rows,
            key: key.child(history.rows as u64),
            team,
            emphasis: (weight / terms.len() as f64 * history.rows / history.weight) as f32,
            terms,
            outgrown,
            step: options.step.fixed().unwrap_or(1.0),
            began,
        };
        Ok((lesson, history))
    }
}
