//! The network on sparse rows. Its first layer is a table with a record for each column, so an
//! update touches only the rows of it that are in use, and all else is the table's [`Head`].

use std::ops::Range;

use super::activation::Dropout;
use super::fit::DEFAULT_L2;
use super::network::Network;
use super::pass::{Pass, Transposed};
use super::start::random_weights;
use super::units::Units;
use super::{Mlp, MlpConfig, MlpParts};
use crate::data::{Columns, Dataset, Design, Responses, Scaling, Survey, TargetScaling, Terms};
use crate::objective::Batch;
use crate::prepare::Fit;
use crate::random::{Key, Stream};
use crate::real::{Aligned, aligned, zeros};
use crate::score::score;
use crate::solver::sparse::{Head, Pace, Penalty, Pooled, PrimalEngine, SparseSum};
use crate::solver::{Setup, run_scored};
use crate::{Loss, Monitor, Report, Result};

/// n·λ for the first layer by default. A rare column is fitted by few rows, so as in a linear model
/// the penalty must weigh about as much as a few of them.
const FIRST_LAYER_PRIOR: f64 = 4.0;

pub(super) struct NetworkHead<'a> {
    /// The network without its first layer's weights.
    pub network: &'a Network,
    pub responses: Responses<f32>,
    pub loss: Loss,
    pub dropout: f64,
}

impl Head<f32> for NetworkHead<'_> {
    type Scratch = (Pass<f32>, Transposed<f32>);

    fn scratch(&self) -> Self::Scratch {
        (
            Pass::new(self.network, 1.0, usize::MAX),
            Transposed::new(self.network),
        )
    }

    fn responses(&self) -> &Responses<f32> {
        &self.responses
    }

    fn width(&self) -> usize {
        self.network.first().stride
    }

    fn typical_curvature(&self) -> f64 {
        self.loss.curvature().0
    }

    fn differentiate(
        &self,
        tail: &[f32],
        terms: &Terms,
        batch: Batch,
        pooled: &mut Pooled<f32>,
        (pass, transposed): &mut Self::Scratch,
    ) -> f64 {
        transposed.fill(self.network, tail);
        let (tile, mut total) = (pass.capacity(), 0.0);
        for (tile, sums) in batch
            .terms
            .chunks(tile)
            .zip(pooled.sums.chunks_mut(tile * self.width()))
        {
            let dropout = (self.dropout > 0.0).then_some(Dropout {
                rate: self.dropout,
                noise: Key(batch.noise),
                terms: tile,
            });
            pass.load_constants(tile.len());
            pass.forward(self.network, tail, dropout, Some(sums));
            total += pass.differentiate(
                self.loss,
                &self.responses,
                tile.iter().map(|&term| terms.get(term)),
                1.0,
            );
            pass.backward(self.network, transposed, dropout);
            pass.accumulate(self.network, 0, &mut pooled.tail_gradient);
            sums.copy_from_slice(pass.deltas[0].flat(tile.len()));
        }
        total
    }
}

/// `auto`'s.
pub(super) const PACE: Pace = Pace {
    settled: 100.0,
    tail: 0.2,
    boldness: 0.5,
    rise: 0.12,
};

/// The user's problem in the fit's columns and units.
pub(super) struct SparseProblem<'a> {
    config: &'a MlpConfig,
    survey: &'a Survey<'a>,
    auto: bool,
    pub units: Units,
    /// The user's network, the one on the fit's columns, and the one on none.
    full: &'a Network,
    pub network: Network,
    rest: Network,
}

impl<'a> SparseProblem<'a> {
    pub fn new(
        (config, full): (&'a MlpConfig, &'a Network),
        survey: &'a Survey<'a>,
        targets: TargetScaling,
        auto: bool,
    ) -> Self {
        let inputs = (survey.recoding.scaling.clone())
            .unwrap_or_else(|| Scaling::identity(full.first().inputs));
        Self {
            config,
            survey,
            auto,
            units: Units { inputs, targets },
            full,
            network: full.with_inputs(survey.design.columns),
            rest: full.without_inputs(),
        }
    }

    pub fn head(&self, data: &Dataset, dropout: f64) -> NetworkHead<'_> {
        NetworkHead {
            network: &self.rest,
            responses: Responses::new(&data.targets, &self.units.targets),
            loss: data.targets.loss(),
            dropout,
        }
    }

    /// Calls `body` on the objective over `terms`, which are some or all of `all_terms`.
    pub fn with_sum<R>(
        &self,
        (train, terms): (&Dataset, &Terms),
        all_terms: usize,
        body: impl FnOnce(SparseSum<f32, NetworkHead>) -> R,
    ) -> R {
        let Survey {
            design,
            recoding,
            usage,
            ..
        } = self.survey;
        let (head, rest, auto) = (self.head(train, self.config.dropout), &self.rest, self.auto);
        // Sparse columns are never rescaled, so only the last layer's units differ from the user's.
        let TargetScaling {
            stretch,
            loss_scale,
            ..
        } = self.units.targets;
        let stretch_at = |entry: usize| {
            if entry >= rest.last().range().start {
                stretch
            } else {
                1.0
            }
        };
        let l2_at = |entry, default| {
            self.config
                .l2
                .map_or(if auto { default } else { 0.0 }, |l2| {
                    l2 * stretch_at(entry).powi(2) / loss_scale
                }) as f32
        };
        let mut tail = vec![0.0; rest.dimension()];
        rest.layers
            .iter()
            .flat_map(|layer| layer.weights())
            .for_each(|entry| tail[entry] = l2_at(entry, DEFAULT_L2));
        let penalty = Penalty {
            l1: 0.0,
            l2: vec![l2_at(0, FIRST_LAYER_PRIOR / all_terms as f64); head.width()],
            units: usage
                .iter()
                .map(|usage| {
                    if self.config.l2.is_some() {
                        1.0
                    } else {
                        usage.size()
                    }
                })
                .collect(),
            tail,
            tail_l1: 0.0,
            non_negative: false,
        };
        let reported_slope = |j, lane| recoding.slope_factors(j, design.columns, stretch_at(lane));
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

    /// For rows with `row_len` non-zeros.
    pub fn random_weights(&self, row_len: f64, setup: &Setup) -> Aligned<f32> {
        let mut x = random_weights(&self.network, &self.units, row_len, setup);
        let records = x.chunks_exact_mut(self.network.first().stride);
        for (record, usage) in records.zip(&self.survey.usage) {
            let scale = if usage.count == 0 {
                0.0
            } else if self.auto {
                usage.size().recip()
            } else {
                1.0
            };
            record.iter_mut().for_each(|w| *w *= scale);
        }
        x
    }

    /// Where each stretch of x lies in the parameters of `full`.
    fn places(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let (own, theirs) = (self.network.first(), self.full.first());
        let rows =
            (0..own.inputs).map(move |j| (own.row(j), theirs.row(self.survey.recoding.source(j))));
        rows.chain([(
            own.weights().end..self.network.dimension(),
            theirs.weights().end..self.full.dimension(),
        )])
    }

    /// The user's network at x. Columns that the fit left out keep their `earlier` parameters.
    pub fn model(
        &self,
        mut x: Aligned<f32>,
        earlier: Option<Aligned<f32>>,
        loss: Loss,
    ) -> Result<Mlp> {
        if self.survey.recoding.kept.is_some() {
            let mut all = earlier.unwrap_or_else(|| zeros(self.full.dimension()));
            self.places()
                .for_each(|(own, theirs)| all[theirs].copy_from_slice(&x[own]));
            x = all;
        }
        self.units.model(self.full, &x, loss)
    }
}

impl MlpConfig {
    pub(super) fn fit_sparse(
        &self,
        start: Option<&MlpParts>,
        train: &Dataset,
        full: &Network,
        mut fit: Fit,
        monitor: &mut Monitor,
    ) -> Result<(Mlp, Report)> {
        let (setup, team, auto) = (&fit.setup, &fit.team, fit.setup.is_auto());
        let key = setup.key.stream(Stream::Statistics);
        let mut survey = Survey::new(
            train,
            &fit.terms,
            match start {
                Some(start) if !auto => Columns::Centre(&start.input_offset, &start.input_bounds),
                _ => Columns::Robust(start.map(|start| &start.input_bounds[..])).when(auto),
            },
            key,
            team,
        )?;
        if auto {
            survey.even_out(train, &mut fit.terms, key, team)?;
        }
        let targets = if auto {
            TargetScaling::estimate(&train.targets, &fit.terms)
        } else {
            TargetScaling::identity(train.targets.outputs())
        };
        let problem = SparseProblem::new((self, full), &survey, targets, auto);
        let earlier = start.map(|start| problem.units.parameters(full, start));
        // Rows that were held out are already in `design`.
        let given = fit
            .validation
            .as_ref()
            .filter(|_| !fit.held_out)
            .map(|(data, _)| Design::new(data.rows, &survey.recoding));
        let design = given.as_ref().unwrap_or(&survey.design);
        let judge = (fit.validation.as_ref())
            .map(|(data, terms)| (survey.evened(design, terms), problem.head(data, 0.0)));
        let validation = judge.as_ref().map(|(terms, head)| (design, terms, head));
        let score = |x: &[f32]| {
            let (data, terms) = fit.validation.as_ref()?;
            let model = problem
                .model(aligned(x), earlier.clone(), data.targets.loss())
                .ok()?;
            score(data, terms, |rows| model.predict(rows, Some(setup.threads)))
        };
        let (x, report) = problem.with_sum((train, &fit.terms), fit.terms.len(), |sum| {
            let mut x = problem.random_weights(sum.shape().1, setup);
            if let Some(earlier) = &earlier {
                problem
                    .places()
                    .for_each(|(own, theirs)| x[own].copy_from_slice(&earlier[theirs]));
            }
            let pace = auto.then_some(PACE);
            let mut engine = PrimalEngine::new(&sum, validation, pace, setup, team, monitor.cancel);
            run_scored(&mut engine, &score, &mut x, setup, monitor, &mut fit.ledger)
                .map(|report| (x, report))
        })?;
        Ok((problem.model(x, earlier, train.targets.loss())?, report))
    }
}
