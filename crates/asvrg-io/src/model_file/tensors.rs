//! The names and shapes under which each kind of model is stored.

use asvrg::{Activation, Bound, Fm, FmParts, Layer, Linear, LinearParts, Loss, Mlp, MlpParts};
use serde::{Deserialize, Serialize};

use super::container::{Reader, Writer, damaged};
use crate::model::Model;

/// What the tensors do not say about a model.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Architecture {
    Mlp {
        layers: usize,
        activation: Activation,
        loss: Loss,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        bounds: Vec<Bound>,
    },
    Linear {
        loss: Loss,
    },
    Fm {
        loss: Loss,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        bounds: Vec<Bound>,
    },
}

impl Architecture {
    /// Whether a reader of format version 1, which knows no bounds, would predict wrongly.
    pub(super) fn has_bounds(&self) -> bool {
        matches!(self, Self::Mlp { bounds, .. } | Self::Fm { bounds, .. } if !bounds.is_empty())
    }
}

pub(super) fn write(model: &Model, writer: &mut Writer) -> Architecture {
    let (inputs, outputs, loss) = (model.inputs(), model.outputs(), model.loss());
    match model {
        Model::Mlp(model) => {
            let parts = model.to_parts();
            writer.add("input_offset", &[inputs], &parts.input_offset);
            writer.add("output_offset", &[outputs], &parts.output_offset);
            for (index, layer) in parts.layers.iter().enumerate() {
                let [weights, bias] = layer_tensors(index);
                writer.add(&weights, &[layer.inputs, layer.outputs], &layer.weights);
                writer.add(&bias, &[layer.outputs], &layer.bias);
            }
            Architecture::Mlp {
                layers: parts.layers.len(),
                activation: parts.activation,
                loss,
                bounds: parts.input_bounds,
            }
        }
        Model::Linear(model) => {
            writer.add("weight", &[inputs, outputs], model.view().weights);
            writer.add("bias", &[outputs], model.view().bias);
            Architecture::Linear { loss }
        }
        Model::Fm(model) => {
            let parts = model.to_parts();
            writer.add("input_offset", &[inputs], &parts.input_offset);
            writer.add("weight", &[inputs, outputs], &parts.weights);
            writer.add("factors", &[inputs, outputs, parts.rank], &parts.factors);
            writer.add("bias", &[outputs], &parts.bias);
            Architecture::Fm {
                loss,
                bounds: parts.input_bounds,
            }
        }
    }
}

pub(super) fn read(reader: &Reader<'_>, architecture: Architecture) -> Result<Model, String> {
    let vector = |name| reader.get(name).map(|([_], values)| values);
    match architecture {
        Architecture::Mlp {
            layers,
            activation,
            loss,
            bounds,
        } => {
            let layer = |index| {
                let [weights, bias] = layer_tensors(index);
                let ([inputs, outputs], weights) = reader.get(&weights)?;
                let ([_], bias) = reader.get(&bias)?;
                Ok(Layer {
                    inputs,
                    outputs,
                    weights,
                    bias,
                })
            };
            let parts = MlpParts {
                layers: (0..layers).map(layer).collect::<Result<_, String>>()?,
                activation,
                loss,
                input_bounds: bounds,
                input_offset: vector("input_offset")?,
                output_offset: vector("output_offset")?,
            };
            Mlp::from_parts(parts).map(Model::Mlp)
        }
        Architecture::Linear { loss } => {
            let ([inputs, outputs], weights) = reader.get("weight")?;
            Linear::from_parts(LinearParts {
                inputs,
                outputs,
                weights,
                bias: vector("bias")?,
                loss,
            })
            .map(Model::Linear)
        }
        Architecture::Fm { loss, bounds } => {
            let ([_, _], weights) = reader.get("weight")?;
            let ([inputs, outputs, rank], factors) = reader.get("factors")?;
            let parts = FmParts {
                inputs,
                outputs,
                rank,
                weights,
                factors,
                bias: vector("bias")?,
                input_bounds: bounds,
                input_offset: vector("input_offset")?,
                loss,
            };
            Fm::from_parts(parts).map(Model::Fm)
        }
    }
    .map_err(damaged)
}

fn layer_tensors(index: usize) -> [String; 2] {
    ["weight", "bias"].map(|part| format!("layers.{index}.{part}"))
}
