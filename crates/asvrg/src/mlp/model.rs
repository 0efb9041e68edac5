//! A trained network, and its predictions.

use super::Activation;
use super::network::Network;
use super::pass::Pass;
use crate::data::{Bound, Design, Reader, Recoding, Rows, Scaling};
use crate::kernel::all_finite;
use crate::loss::Loss;
use crate::predict::Job;
use crate::real::{Aligned, zeros};
use crate::solver::sparse::{Factors, Pooled};
use crate::{Error, Result};

/// One layer of an [`Mlp`], which computes `input·weights + bias`.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// The width going in.
    pub inputs: usize,
    /// The width coming out.
    pub outputs: usize,
    /// `inputs` rows of `outputs` entries.
    pub weights: Vec<f32>,
    /// `outputs` entries.
    pub bias: Vec<f32>,
}

/// All that defines an [`Mlp`], in plain arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct MlpParts {
    /// From the inputs to the outputs.
    pub layers: Vec<Layer>,
    /// Applied after every layer but the last.
    pub activation: Activation,
    /// Says how scores become predictions.
    pub loss: Loss,
    /// Limits on the inputs that had gross outliers in training, in their order. Usually none.
    pub input_bounds: Vec<Bound>,
    /// Subtracted from each input next. Folding it into the bias would lose the digits of a
    /// column such as a timestamp.
    pub input_offset: Vec<f64>,
    /// Added to the last layer's outputs, to give the scores.
    pub output_offset: Vec<f64>,
}

impl MlpParts {
    /// The widths from the inputs to the outputs, if the parts fit together.
    fn checked_widths(&self) -> Result<Vec<usize>> {
        let fail = |reason: String| Err(Error::Model(reason));
        let mut widths = vec![self.input_offset.len()];
        for (l, layer) in self.layers.iter().enumerate() {
            let Layer {
                inputs,
                outputs,
                weights,
                bias,
            } = layer;
            let sized =
                inputs.checked_mul(*outputs) == Some(weights.len()) && bias.len() == *outputs;
            if !sized || weights.is_empty() || *inputs != widths[l] {
                return fail(format!(
                    "layer {l} is {inputs} × {outputs}, but has {} inputs, {} weights and {} biases",
                    widths[l],
                    weights.len(),
                    bias.len()
                ));
            }
            if !weights.iter().chain(bias).all(|value| value.is_finite()) {
                return fail(format!("layer {l} holds a value that is not finite"));
            }
            widths.push(*outputs);
        }
        if self.layers.last().map(|layer| layer.outputs) != Some(self.output_offset.len()) {
            return fail("it needs a last layer with one offset for each output".into());
        }
        if !self
            .input_offset
            .iter()
            .chain(&self.output_offset)
            .all(|value| value.is_finite())
        {
            return fail("an offset is not finite".into());
        }
        Bound::check(&self.input_bounds, widths[0])?;
        Ok(widths)
    }
}

/// A trained multilayer perceptron. Every weight is finite.
#[derive(Clone, Debug)]
pub struct Mlp {
    network: Network,
    parameters: Aligned<f32>,
    loss: Loss,
    centring: Scaling,
    output_offset: Vec<f64>,
}

impl Mlp {
    /// Assembles a network, checking that the shapes agree and the values are finite.
    pub fn from_parts(parts: MlpParts) -> Result<Self> {
        let widths = parts.checked_widths()?;
        let network = Network::new::<f32>(&widths, parts.activation);
        let mut parameters = zeros(network.dimension());
        for (shape, layer) in network.layers.iter().zip(&parts.layers) {
            for (input, row) in layer
                .weights
                .chunks(layer.outputs)
                .chain([&layer.bias[..]])
                .enumerate()
            {
                parameters[shape.row(input)].copy_from_slice(row);
            }
        }
        let centring = Scaling::centring(&parts.input_offset, &parts.input_bounds);
        Ok(Self {
            network,
            parameters,
            loss: parts.loss,
            centring,
            output_offset: parts.output_offset,
        })
    }

    /// A copy of everything that defines the network.
    pub fn to_parts(&self) -> MlpParts {
        MlpParts {
            layers: self.network.unpack(|_, _, entry| self.parameters[entry]),
            activation: self.network.activation,
            loss: self.loss,
            input_bounds: self.centring.bounds.clone(),
            input_offset: self.centring.offset.clone(),
            output_offset: self.output_offset.clone(),
        }
    }

    /// The columns that a row must have.
    pub fn inputs(&self) -> usize {
        self.network.first().inputs
    }

    /// The predictions for each row.
    pub fn outputs(&self) -> usize {
        self.network.last().outputs
    }

    /// The loss that it was trained with.
    pub fn loss(&self) -> Loss {
        self.loss
    }

    /// [`outputs`](Self::outputs) predictions for each row, as its [`Loss`] defines them. With two
    /// classes there is one, the probability of class 1.
    pub fn predict<'a>(
        &self,
        rows: impl Into<Rows<'a>>,
        threads: Option<usize>,
    ) -> Result<Vec<f64>> {
        self.predict_rows(rows.into(), threads)
    }

    /// Not generic, so that it is compiled once, here.
    fn predict_rows(&self, rows: Rows, threads: Option<usize>) -> Result<Vec<f64>> {
        let first = self.network.first();
        let deeper = self.parameters.len() - first.range().end;
        let job = Job {
            rows,
            inputs: self.inputs(),
            outputs: self.outputs(),
            loss: self.loss,
            threads,
            work: (first.stride, deeper),
        }
        .checked()?;
        match rows {
            Rows::Dense(matrix) => {
                let reader = Reader::new(matrix, &self.centring);
                let density = reader.survey().0;
                let pass = |most_rows| Pass::new(&self.network, density, most_rows);
                job.run(pass, Pass::capacity, |pass, range, out| {
                    pass.load(&reader, range.clone());
                    pass.forward(&self.network, &self.parameters, None, None);
                    self.write_scores(pass, out);
                    // A saturated unit would hide an infinite input.
                    all_finite(pass.inputs[0].flat(range.len()))
                })
            }
            Rows::Sparse(_) => {
                let (design, network) = (
                    Design::new(
                        rows,
                        &Recoding::centring(&self.centring.offset, &self.centring.bounds),
                    ),
                    self.network.without_inputs(),
                );
                let (table, tail) = self.parameters.split_at(first.weights().end);
                let scratch = |most_rows| {
                    (
                        Pass::new(&network, 1.0, most_rows),
                        Pooled::new(first.stride, Factors::default()),
                    )
                };
                job.run(
                    scratch,
                    |scratch| scratch.0.capacity(),
                    |(pass, pooled), range, out| {
                        pooled.fill_rows(&design, table, range.len(), |i| range.start + i);
                        pass.load_constants(range.len());
                        pass.forward(&network, tail, None, Some(&pooled.sums));
                        self.write_scores(pass, out);
                        true
                    },
                )
            }
        }
    }

    fn write_scores(&self, pass: &mut Pass<f32>, out: &mut [f64]) {
        for (i, out) in out.chunks_mut(self.outputs()).enumerate() {
            for ((out, &score), offset) in out
                .iter_mut()
                .zip(pass.scores().row(i))
                .zip(&self.output_offset)
            {
                *out = f64::from(score) + offset;
            }
        }
    }
}

impl Network {
    /// The layers in plain arrays, from `value(layer, input, index in the parameter vector)`.
    pub(super) fn unpack(&self, value: impl Fn(usize, usize, usize) -> f32) -> Vec<Layer> {
        let layers = self.layers.iter().enumerate().map(|(l, shape)| {
            let value = &value;
            let row = |input| shape.row(input).map(move |entry| value(l, input, entry));
            Layer {
                inputs: shape.inputs,
                outputs: shape.outputs,
                weights: (0..shape.inputs).flat_map(row).collect(),
                bias: row(shape.inputs).collect(),
            }
        });
        layers.collect()
    }
}
