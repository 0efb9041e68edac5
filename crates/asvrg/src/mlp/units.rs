//! The change of variables between the network that a fit works on and the user's.
//!
//! `auto` standardises inputs and targets. That only rescales the first and the last layer, so
//! with the penalty rescaled to match, it minimises the user's own objective.

use super::network::Network;
use super::{Mlp, MlpParts};
use crate::data::{Scaling, TargetScaling};
use crate::real::{Aligned, Real, zeros};
use crate::{Loss, Result};

#[derive(Clone, Debug)]
pub(super) struct Units {
    pub inputs: Scaling,
    pub targets: TargetScaling,
}

impl Units {
    /// The user's weight over the inner one, for the weights from `input` in layer `l`. The input
    /// after the last is the bias.
    pub fn factor(&self, network: &Network, l: usize, input: usize) -> f64 {
        let gain = self
            .inputs
            .gain
            .get(input)
            .filter(|_| l == 0)
            .copied()
            .unwrap_or(1.0);
        if l + 1 == network.layers.len() {
            gain * self.targets.stretch
        } else {
            gain
        }
    }

    /// The user's network at x.
    pub fn model(&self, network: &Network, x: &[f32], loss: Loss) -> Result<Mlp> {
        Mlp::from_parts(MlpParts {
            layers: network.unpack(|l, input, entry| {
                (x[entry].wide() * self.factor(network, l, input)) as f32
            }),
            activation: network.activation,
            loss,
            input_offset: self.inputs.offset.clone(),
            input_bounds: self.inputs.bounds.clone(),
            output_offset: self.targets.offset.clone(),
        })
    }

    /// The x at which [`model`](Self::model) computes what `parts` does.
    pub fn parameters(&self, network: &Network, parts: &MlpParts) -> Aligned<f32> {
        let mut x = zeros(network.dimension());
        for (l, (shape, layer)) in network.layers.iter().zip(&parts.layers).enumerate() {
            let mut bias: Vec<f64> = layer.bias.iter().map(|b| b.wide()).collect();
            for (input, weights) in layer.weights.chunks_exact(layer.outputs).enumerate() {
                let shift = if l == 0 {
                    self.inputs.offset[input] - parts.input_offset[input]
                } else {
                    0.0
                };
                for ((x, bias), weight) in
                    x[shape.row(input)].iter_mut().zip(&mut bias).zip(weights)
                {
                    *x = (weight.wide() / self.factor(network, l, input)) as f32;
                    *bias += shift * weight.wide();
                }
            }
            let is_last = l + 1 == network.layers.len();
            for (k, (x, bias)) in x[shape.row(shape.inputs)].iter_mut().zip(bias).enumerate() {
                let shift = if is_last {
                    parts.output_offset[k] - self.targets.offset[k]
                } else {
                    0.0
                };
                *x = ((bias + shift) / self.factor(network, l, shape.inputs)) as f32;
            }
        }
        x
    }

    /// The parameters that give every row the same, best scores.
    pub fn constant_model<T: Real>(&self, network: &Network) -> Aligned<T> {
        let (mut x, last) = (zeros(network.dimension()), network.last());
        let biases = x[last.row(last.inputs)].iter_mut();
        biases
            .zip(&self.targets.baseline)
            .for_each(|(bias, &score)| *bias = T::of(score));
        x
    }

    /// The norm of the gradient by the user's weights and biases, for inputs that are not centred.
    pub fn gradient_norm<T: Real>(&self, network: &Network, gradient: &[T]) -> f64 {
        let mut squares = 0.0;
        for (l, layer) in network.layers.iter().enumerate() {
            let bias = &gradient[layer.row(layer.inputs)];
            let per_bias = 1.0 / self.factor(network, l, layer.inputs);
            for input in 0..=layer.inputs {
                let factor = self.factor(network, l, input);
                let per_weight = if factor == 0.0 { 0.0 } else { 1.0 / factor };
                // A weight on an uncentred input also moves the inner bias, by that input's offset.
                let offset = self
                    .inputs
                    .offset
                    .get(input)
                    .filter(|_| l == 0)
                    .unwrap_or(&0.0);
                let entries = gradient[layer.row(input)].iter().zip(bias);
                let entries =
                    entries.map(|(g, b)| per_weight * g.wide() + offset * per_bias * b.wide());
                squares += entries.map(|entry| entry * entry).sum::<f64>();
            }
        }
        self.targets.loss_scale * squares.sqrt()
    }
}
