//! One run of the solver on a factorization machine.

use super::search::Recipe;
use super::{FactorHead, Fm, FmConfig, FmParts};
use crate::data::{Dataset, Design, Responses, Survey, TargetScaling, Terms, Usage};
use crate::parallel::Team;
use crate::random::{Key, Stream};
use crate::real::{Aligned, zeros};
use crate::solver::sparse::{Head, Pace, Penalty, PrimalEngine, SparseSum, mean_loss};
use crate::solver::{Ledger, Setup, run};
use crate::{Monitor, Report, Result};

/// Validation rows.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub data: &'a Dataset<'a>,
    pub design: &'a Design<'a>,
    pub terms: &'a Terms,
}

pub(super) struct Trainer<'a> {
    pub config: &'a FmConfig,
    pub train: &'a Dataset<'a>,
    pub survey: &'a Survey<'a>,
    pub scaling: &'a TargetScaling,
    pub team: &'a Team,
    pub start: Option<FmParts>,
}

impl Trainer<'_> {
    pub fn usual_recipe(terms: usize) -> Recipe {
        let passes = (2e6 / terms as f64)
            .clamp(4.0, 20.0)
            .max(2e4 / terms as f64);
        Recipe {
            linear_prior: 5.0,
            factor_prior: 8.0,
            passes,
            use_factors: true,
        }
    }

    pub fn rank(&self, recipe: Recipe) -> usize {
        if recipe.use_factors {
            self.config.rank
        } else {
            0
        }
    }

    fn head(&self, data: &Dataset, recipe: Recipe) -> FactorHead<f32> {
        let targets = &data.targets;
        FactorHead::new(
            Responses::new(targets, self.scaling),
            targets.loss(),
            targets.outputs(),
            self.rank(recipe),
            true,
        )
    }

    /// The user's parameter over the fit's in a lane, apart from its column's gain.
    fn stretch(&self, recipe: Recipe, lane: usize) -> f64 {
        let is_factor = lane < self.train.targets.outputs() * self.rank(recipe);
        if is_factor {
            self.scaling.stretch.sqrt()
        } else {
            self.scaling.stretch
        }
    }

    /// Calls `body` on the objective over `terms`, which are some or all of `all_terms`.
    pub fn with_sum<R>(
        &self,
        recipe: Recipe,
        (terms, usage): (&Terms, &[Usage]),
        all_terms: usize,
        body: impl FnOnce(SparseSum<f32, FactorHead<f32>>) -> R,
    ) -> R {
        let (
            Survey {
                design, recoding, ..
            },
            head,
        ) = (self.survey, self.head(self.train, recipe));
        let (width, factors, loss_scale) = (
            head.width(),
            head.outputs * self.rank(recipe),
            self.scaling.loss_scale,
        );
        let l2 = (0..width).map(|lane| match self.config.l2 {
            Some(l2) => l2 * self.stretch(recipe, lane).powi(2) / loss_scale,
            None => {
                (if lane < factors {
                    recipe.factor_prior
                } else {
                    recipe.linear_prior
                }) / all_terms as f64
            }
        });
        let unit = |(j, usage): (usize, &Usage)| {
            if self.config.l2.is_some() {
                recoding.gain(j) as f32
            } else {
                usage.size()
            }
        };
        let penalty = Penalty {
            l1: 0.0,
            l2: l2.map(|l2| l2 as f32).collect(),
            units: usage.iter().enumerate().map(unit).collect(),
            tail: vec![0.0; width],
            tail_l1: 0.0,
            non_negative: false,
        };
        // Centred columns are part of this model, so a weight does not also move the bias.
        let reported_slope = |j, lane| {
            (
                recoding
                    .slope_factors(j, design.columns, self.stretch(recipe, lane))
                    .0,
                0.0,
            )
        };
        body(SparseSum {
            design,
            terms,
            head: &head,
            usage,
            penalty,
            reported_scale: loss_scale,
            reported_slope: &reported_slope,
        })
    }

    /// For a run of so many `passes`.
    pub fn pace(passes: f64) -> Pace {
        Pace {
            settled: 2000.0,
            tail: 0.15,
            rise: 0.04,
            // Factors leave the saddle at zero faster with a bold step, but a rare column needs
            // passes to shed its noise.
            boldness: (0.15 * passes).clamp(0.2, 0.9),
        }
    }

    pub fn train(
        &self,
        recipe: Recipe,
        (terms, usage): (&Terms, &[Usage]),
        judge: Option<Judge>,
        setup: &Setup,
        monitor: &mut Monitor,
        ledger: &mut Ledger,
    ) -> Result<(Aligned<f32>, Report)> {
        let pace = Self::pace(setup.stage_limit - ledger.passes);
        let judge_head = judge.map(|judge| self.head(judge.data, recipe));
        let validation = judge
            .zip(judge_head.as_ref())
            .map(|(judge, head)| (judge.design, judge.terms, head));
        self.with_sum(recipe, (terms, usage), terms.len(), |sum| {
            let mut x = self.starting_point(recipe, &sum, setup.key.stream(Stream::Initialisation));
            let mut engine = PrimalEngine::new(
                &sum,
                validation,
                setup.is_auto().then_some(pace),
                setup,
                self.team,
                monitor.cancel,
            );
            ledger.start_over();
            let report = run(&mut engine, &mut x, setup, monitor, ledger)?;
            Ok((x, report))
        })
    }

    pub fn validation_loss(
        &self,
        recipe: Recipe,
        x: &[f32],
        judge: Judge,
        monitor: &Monitor,
    ) -> Result<f64> {
        mean_loss(
            (judge.design, judge.terms),
            &self.head(judge.data, recipe),
            x,
            None,
            self.team,
            monitor.cancel,
        )
    }

    /// For each lane of the fit's column `j`: where the user's parameter is in the factors and then
    /// the weights laid end to end, and its size over the fit's.
    fn lanes(&self, recipe: Recipe, j: usize) -> impl Iterator<Item = (usize, f32)> {
        let (recoding, outputs) = (&self.survey.recoding, self.train.targets.outputs());
        let (source, per_column, trained) = (
            recoding.source(j),
            outputs * self.config.rank,
            outputs * self.rank(recipe),
        );
        let [of_factor, of_weight] =
            [0, trained].map(|lane| (recoding.gain(j) * self.stretch(recipe, lane)) as f32);
        let weights = self.train.rows.columns() * per_column + source * outputs;
        let factors = (source * per_column..)
            .take(trained)
            .map(move |at| (at, of_factor));
        factors.chain((weights..weights + outputs).map(move |at| (at, of_weight)))
    }

    pub fn starting_point(
        &self,
        recipe: Recipe,
        sum: &SparseSum<f32, FactorHead<f32>>,
        key: Key,
    ) -> Aligned<f32> {
        let (width, factors) = (sum.head.width(), sum.head.outputs * self.rank(recipe));
        let earlier = self
            .start
            .as_ref()
            .map(|start| [&start.factors[..], &start.weights].concat());
        // Small enough that a row's pairs start out adding little to its score.
        let spread = 0.1 / (sum.shape().1.max(2.0) * (self.config.rank as f64).sqrt()).sqrt();
        let mut x = zeros(sum.lens().1);
        for (j, (record, usage)) in x.chunks_exact_mut(width).zip(sum.usage).enumerate() {
            if let Some(earlier) = &earlier {
                record
                    .iter_mut()
                    .zip(self.lanes(recipe, j))
                    .for_each(|(lane, (at, size))| *lane = earlier[at] / size);
            }
            if usage.count > 0 && record[..factors].iter().all(|&v| v == 0.0) {
                let (key, bound) = (
                    key.child(j as u64),
                    (3f64.sqrt() * spread) as f32 / usage.size(),
                );
                record[..factors].iter_mut().zip(0..).for_each(|(v, lane)| {
                    *v = bound * (key.bits(lane) as i32 as f32 / i32::MAX as f32)
                });
            }
        }
        let TargetScaling {
            offset,
            stretch,
            baseline,
            ..
        } = self.scaling;
        for (k, bias) in x[sum.lens().0 + factors..][..offset.len()]
            .iter_mut()
            .enumerate()
        {
            *bias = self
                .start
                .as_ref()
                .map_or(baseline[k], |start| (start.bias[k] - offset[k]) / stretch)
                as f32;
        }
        x
    }

    /// The user's model at x. Columns that this fit left out keep what they started with.
    pub fn model(&self, recipe: Recipe, x: &[f32]) -> Result<Fm> {
        let (columns, targets) = (self.survey.design.columns, &self.train.targets);
        let (inputs, outputs, rank) = (
            self.train.rows.columns(),
            targets.outputs(),
            self.config.rank,
        );
        let mut factors = match &self.start {
            Some(start) => [&start.factors[..], &start.weights].concat(),
            None => vec![0.0; inputs * outputs * (rank + 1)],
        };
        let width = x.len() / (columns + 1);
        for (j, record) in x.chunks_exact(width).take(columns).enumerate() {
            self.lanes(recipe, j)
                .zip(record)
                .for_each(|((at, size), lane)| factors[at] = size * lane);
        }
        let weights = factors.split_off(inputs * outputs * rank);
        let biases = x[columns * width + outputs * self.rank(recipe)..]
            .iter()
            .zip(&self.scaling.offset);
        let bias = biases
            .map(|(&b, offset)| offset + self.scaling.stretch * f64::from(b))
            .collect();
        let input_offset = self.survey.recoding.offsets(inputs);
        Fm::from_parts(FmParts {
            inputs,
            outputs,
            rank,
            weights,
            factors,
            bias,
            input_offset,
            input_bounds: self.survey.recoding.bounds().to_vec(),
            loss: targets.loss(),
        })
    }
}
