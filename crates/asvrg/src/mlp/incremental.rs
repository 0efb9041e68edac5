//! A network on a stream. As on sparse rows, its first layer is a table.

use super::sparse::SparseProblem;
use super::{Mlp, MlpConfig};
use crate::incremental::{Centring, History, Lesson, Pupil, Rates};
use crate::random::{Key, Stream};
use crate::real::zeros;
use crate::{Dataset, Monitor, Options, Report, Result};

/// A hidden layer's first step, over the length of weights that carry a signal at the same size.
const HIDDEN_RATE: f64 = 0.2;
/// The variance of the first layer's starting weights, over that of such weights.
const FIRST_VARIANCE: f64 = 0.25;
/// The most rows in an update.
const ROWS: usize = 32;

impl MlpConfig {
    /// As [`LinearConfig::fit_batch`](crate::LinearConfig::fit_batch). Nothing is held out.
    pub fn fit_batch(
        &self,
        start: Option<&Mlp>,
        history: &mut History,
        batch: &Dataset,
        options: &Options,
        monitor: &mut Monitor,
    ) -> Result<(Mlp, Report)> {
        let start = start.filter(|_| !history.is_premature());
        let (network, mut start) = self.checked_start(start, batch)?;
        let (rest, loss) = (network.without_inputs(), batch.targets.loss());
        let pupil = Pupil {
            groups: network.layers.iter().map(|layer| layer.inputs + 1).sum(),
            intercept: true,
            is_new: start.is_none(),
            centring: Centring::Running,
            bounds: start.as_ref().map_or(&[], |start| &start.input_bounds),
        };
        let data = (batch, &self.class_weights);
        let (lesson, mut next) = Lesson::new(data, history, pupil, options, monitor)?;
        let problem = SparseProblem::new(
            (self, &network),
            &lesson.survey,
            lesson.targets.clone(),
            true,
        );

        let (layers, last) = (&network.layers, network.layers.len() - 1);
        let fan_in = |l: usize| {
            if l == 0 {
                lesson.fan_in
            } else {
                layers[l].inputs as f64
            }
        };
        let variance = |l: usize| self.activation.gain() / fan_in(l);
        let mut x = match &mut start {
            Some(start) => {
                for grown in &lesson.outgrown {
                    grown.shrink(&mut start.layers[0].weights, layers[0].outputs);
                }
                problem.units.parameters(&network, start)
            }
            None => zeros(network.dimension()),
        };
        // Weights are drawn once their scale is known: a column's with its first value, and the
        // last layer's never.
        for (l, layer) in layers[..last].iter().enumerate() {
            let key = lesson.key.stream(Stream::Initialisation).child(l as u64);
            let variance = variance(l) * if l == 0 { FIRST_VARIANCE } else { 1.0 };
            for input in 0..layer.inputs {
                let is_due = match l {
                    0 => lesson.survey.usage[input].count > 0,
                    _ => start.is_none(),
                };
                let weights = &mut x[layer.row(input)];
                if is_due && weights.iter().all(|&w| w == 0.0) {
                    draw(weights, variance, key.child(input as u64));
                }
            }
        }

        let rate = |l: usize| match l == last {
            true => Rates::of_scores(loss, fan_in(l)),
            false => HIDDEN_RATE * (variance(l) * layers[l].outputs as f64).sqrt(),
        };
        let tail = rest.layers.iter().enumerate().flat_map(|(l, layer)| {
            let rate = rate(l);
            (0..=layer.inputs).map(move |input| (layer.row(input), rate))
        });
        let rates = Rates {
            columns: vec![(0..layers[0].outputs, rate(0))],
            tail: tail.collect(),
            rows: ROWS,
        };
        let report = problem.with_sum((batch, &lesson.terms), next.rows_seen(), |mut sum| {
            if self.l2.is_some() {
                sum.penalty.units = problem
                    .units
                    .inputs
                    .gain
                    .iter()
                    .map(|&gain| gain as f32)
                    .collect();
            }
            lesson.teach((&sum, &rates), &mut x, &mut next, monitor)
        });
        let model = problem.model(x, None, loss)?;
        *history = next;
        Ok((model, report))
    }
}

fn draw(weights: &mut [f32], variance: f64, key: Key) {
    for (weight, i) in weights.iter_mut().zip(0..) {
        *weight = ((3.0 * variance).sqrt() * key.child(i).symmetric()) as f32;
    }
}
