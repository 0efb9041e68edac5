//! A network or a linear model as an ONNX graph that takes raw columns.

mod builder;
mod columns;
mod proto;

use std::path::{Path, PathBuf};

use asvrg::{Activation, Prediction};
use prost::Message;

use crate::error::{Error, Result, listed};
use crate::model::Model;
use crate::model_file::ModelFile;
use crate::output::Output;
use crate::schema::Task;
use builder::{Builder, ML_DOMAIN};
use columns::Columns;
use proto::{Entry, OperatorSet, Type};

const IR_VERSION: i64 = 8;
const OPERATOR_SETS: [(&str, i64); 2] = [("", 17), (ML_DOMAIN, 2)];
/// Protobuf's limit.
const MOST_BYTES: usize = i32::MAX as usize;

/// An exported model.
pub struct Onnx {
    model: proto::Model,
}

impl Onnx {
    /// `path` is where the model came from, for messages.
    ///
    /// # Errors
    /// If ONNX cannot express the model or its columns.
    pub fn new(file: &ModelFile, path: &Path) -> Result<Self> {
        let refuse = |problem: String| Error::content(path, problem);
        let network = Network::of(&file.model).ok_or_else(|| {
            refuse(format!(
                "only mlp and linear models can be exported to ONNX, and this is {}",
                file.kind().name()
            ))
        })?;
        let columns = Columns::of(&file.schema.input).map_err(refuse)?;
        let mut builder = Builder::default();
        let mut contract = Vec::new();

        let first = columns.first_layer(&network, &mut builder, &mut contract);
        let scores = network.later_layers(first, &mut builder);
        let (result, width) = link(file, &scores, &mut builder);
        let target = &file.schema.target;
        let names = if target.task == Task::Classification {
            &target.classes
        } else {
            &target.names
        };
        let meaning = match (file.model.loss().prediction(), target.task) {
            (Prediction::Margin, _) => "scores",
            (_, Task::Classification | Task::Multilabel) => "probabilities",
            _ => "predictions",
        };
        contract.push(format!(
            "output: float64 [rows, {width}], the {meaning} of {}",
            listed(names)
        ));

        let (numbers, categories) = (columns.number_names(), columns.category_names());
        let entry = |key: &str, names: serde_json::Value| Entry {
            key: key.into(),
            value: names.to_string(),
        };
        let operator_sets = OPERATOR_SETS
            .iter()
            .take(if categories.is_empty() { 1 } else { 2 });
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "asvrg".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            doc_string: contract.join("\n"),
            graph: Some(builder.finish(&result, "output", width)),
            opset_import: operator_sets
                .map(|&(domain, version)| OperatorSet {
                    domain: domain.into(),
                    version,
                })
                .collect(),
            metadata_props: vec![
                entry("input", numbers.into()),
                entry("categories", categories.into()),
                entry("output", names.clone().into()),
            ],
        };
        if model.encoded_len() > MOST_BYTES {
            return Err(refuse(
                "the model is past the limit of 2 GiB for an ONNX file".into(),
            ));
        }
        Ok(Self { model })
    }

    /// What the graph takes and gives, a line for each. The file holds this too.
    pub fn contract(&self) -> &str {
        &self.model.doc_string
    }

    /// Writes the graph, and returns the path that it went to.
    ///
    /// # Errors
    /// If the file cannot be written. An earlier one is then as it was.
    pub fn save(&self, output: &Output) -> Result<PathBuf> {
        output.write(|file| file.write_all(&self.model.encode_to_vec()))
    }
}

/// A linear model is a network of one layer, in double precision.
struct Network {
    element: Type,
    /// The weights, inputs × outputs, and the biases of each.
    layers: Vec<(Vec<f64>, Vec<f64>)>,
    activation: Activation,
    input_bounds: Vec<asvrg::Bound>,
    input_offset: Vec<f64>,
    output_offset: Vec<f64>,
}

impl Network {
    fn of(model: &Model) -> Option<Self> {
        let widened = |values: Vec<f32>| values.into_iter().map(f64::from).collect();
        match model {
            Model::Mlp(model) => {
                let parts = model.to_parts();
                Some(Self {
                    element: Type::Float,
                    layers: parts
                        .layers
                        .into_iter()
                        .map(|layer| (widened(layer.weights), widened(layer.bias)))
                        .collect(),
                    activation: parts.activation,
                    input_bounds: parts.input_bounds,
                    input_offset: parts.input_offset,
                    output_offset: parts.output_offset,
                })
            }
            Model::Linear(model) => {
                let parts = model.to_parts();
                Some(Self {
                    element: Type::Double,
                    layers: vec![(parts.weights, parts.bias)],
                    activation: Activation::Identity,
                    input_bounds: Vec::new(),
                    input_offset: vec![0.0; parts.inputs],
                    output_offset: vec![0.0; parts.outputs],
                })
            }
            Model::Fm(_) => None,
        }
    }

    /// The first layer's weights for one feature.
    fn row(&self, feature: usize) -> impl Iterator<Item = f64> {
        let (weights, bias) = &self.layers[0];
        weights[feature * bias.len()..][..bias.len()]
            .iter()
            .copied()
    }

    /// From the result of the first layer to the scores.
    fn later_layers(&self, mut value: String, builder: &mut Builder) -> String {
        let activation = match self.activation {
            Activation::Relu => "Relu",
            Activation::Tanh => "Tanh",
            Activation::Logistic => "Sigmoid",
            Activation::Identity => "Identity",
        };
        for (weights, bias) in &self.layers[1..] {
            let shape = [weights.len() / bias.len(), bias.len()];
            value = builder.apply(activation, &[&value]);
            value = builder.combine(
                "MatMul",
                &value,
                self.element,
                &shape,
                weights.iter().copied(),
            );
            value = builder.combine(
                "Add",
                &value,
                self.element,
                &shape[1..],
                bias.iter().copied(),
            );
        }
        let wide = builder.cast(&value, Type::Double);
        builder.combine(
            "Add",
            &wide,
            Type::Double,
            &[self.output_offset.len()],
            self.output_offset.iter().copied(),
        )
    }
}

/// From scores to what `predict --proba` writes. Also returns the number of columns.
fn link(file: &ModelFile, scores: &str, builder: &mut Builder) -> (String, usize) {
    let operator = match file.model.loss().prediction() {
        Prediction::Probability => "Sigmoid",
        Prediction::Distribution => "Softmax",
        Prediction::Rate => "Exp",
        Prediction::Value | Prediction::Margin => "Identity",
    };
    // With two classes the model gives only the score of the second.
    if file.schema.target.classes.len() == 2 {
        let both = builder.combine("Mul", scores, Type::Double, &[2], [-1.0, 1.0]);
        return (builder.apply(operator, &[&both]), 2);
    }
    (builder.apply(operator, &[scores]), file.model.outputs())
}
