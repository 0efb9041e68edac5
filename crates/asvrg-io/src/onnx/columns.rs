//! The column encoder and the first layer, as ONNX nodes.
//!
//! Numbers are filled, scaled and multiplied, while each category looks up its row of weights, so
//! no one-hot matrix is ever formed.

use super::Network;
use super::builder::Builder;
use super::proto::{Attribute, Type};
use crate::error::{counted, listed, quoted};
use crate::schema::{Input, Numeric, Role};

/// A column whose mean is more deviations from zero than this, such as a timestamp, would lose
/// its digits in float32 before the graph could centre it.
const FARTHEST_SINGLE_MEAN: f64 = 100.0;

struct Number<'a> {
    /// `None` in an array.
    name: Option<&'a str>,
    numeric: Numeric,
    feature: usize,
}

struct Category<'a> {
    name: &'a str,
    values: &'a [String],
    first_feature: usize,
}

/// The model's columns, sorted into the graph's two inputs.
#[derive(Default)]
pub(super) struct Columns<'a> {
    numbers: Vec<Number<'a>>,
    categories: Vec<Category<'a>>,
}

impl<'a> Columns<'a> {
    pub(super) fn of(input: &'a Input) -> Result<Self, String> {
        let mut columns = Self::default();
        if input.columns.is_empty() {
            let numeric = Numeric {
                mean: 0.0,
                offset: 0.0,
                scale: input.scale,
                flag: false,
                unit: None,
            };
            columns
                .numbers
                .extend((0..input.features).map(|feature| Number {
                    name: None,
                    numeric,
                    feature,
                }));
        }
        for (column, features) in input.feature_columns() {
            let (name, feature) = (&*column.name, features.start);
            match &column.role {
                &Role::Number(numeric) => columns.numbers.push(Number {
                    name: Some(name),
                    numeric,
                    feature,
                }),
                Role::Category { values } => columns.categories.push(Category {
                    name,
                    values,
                    first_feature: feature,
                }),
                _ => {
                    return Err(format!(
                        "ONNX cannot read dates, and column {} holds them; train with it in --categorical or --ignore",
                        quoted(name)
                    ));
                }
            }
        }
        Ok(columns)
    }

    pub(super) fn number_names(&self) -> Vec<&'a str> {
        self.numbers
            .iter()
            .filter_map(|number| number.name)
            .collect()
    }

    pub(super) fn category_names(&self) -> Vec<&'a str> {
        self.categories
            .iter()
            .map(|category| category.name)
            .collect()
    }

    /// Adds the graph's inputs, describes them in `contract`, and returns the layer's result.
    pub(super) fn first_layer(
        &self,
        network: &Network,
        builder: &mut Builder,
        contract: &mut Vec<String>,
    ) -> String {
        let mut terms = self.of_numbers(network, builder, contract);
        terms.extend(self.of_categories(network, builder, contract));

        // The offsets of features that are 0 or 1 are small enough to be folded into the bias.
        let flags = self
            .numbers
            .iter()
            .filter(|number| number.numeric.flag)
            .map(|number| number.feature + 1);
        let one_hot = self
            .categories
            .iter()
            .flat_map(|category| (category.first_feature..).take(category.values.len()));
        let mut bias = network.layers[0].1.clone();
        for feature in flags.chain(one_hot) {
            for (bias, weight) in bias.iter_mut().zip(network.row(feature)) {
                *bias -= network.input_offset[feature] * weight;
            }
        }
        let bias = builder.constant(network.element, &[bias.len()], bias);
        terms
            .iter()
            .fold(bias, |sum, term| builder.apply("Add", &[term, &sum]))
    }

    fn of_numbers(
        &self,
        network: &Network,
        builder: &mut Builder,
        contract: &mut Vec<String>,
    ) -> Vec<String> {
        let (numbers, count) = (&self.numbers, self.numbers.len());
        if count == 0 {
            return Vec::new();
        }
        let names = self.number_names();
        let is_far = |&Number {
                          numeric, feature, ..
                      }: &Number<'_>| {
            // An array has no deviation on record, so its weights stand in for the inverse.
            let weight = network
                .row(feature)
                .fold(0.0, |largest, weight| weight.abs().max(largest));
            let distance = (numeric.mean * numeric.scale).abs()
                + (network.input_offset[feature] * weight).abs();
            distance > FARTHEST_SINGLE_MEAN
        };
        // A linear model has no offsets: the means of an array's columns are in its bias.
        let has_large_bias = names.is_empty()
            && network.layers[0]
                .1
                .iter()
                .any(|bias| bias.abs() > FARTHEST_SINGLE_MEAN);
        let (element, type_name) = if numbers.iter().any(is_far) || has_large_bias {
            (Type::Double, "float64")
        } else {
            (Type::Float, "float32")
        };
        contract.push(match names[..] {
            [] => format!(
                "input: {type_name} [rows, {count}], the {} as in the training file, unscaled",
                counted(count, "feature")
            ),
            _ => format!(
                "input: {type_name} [rows, {count}], the raw numbers of {}; NaN is missing",
                listed(&names)
            ),
        });
        let raw = builder.input("input", element, count);
        let mut value = builder.cast(&raw, Type::Double);
        let shape = [count, network.layers[0].1.len()];
        let mut terms = Vec::new();
        if !names.is_empty() {
            let missing = builder.apply("IsNaN", &[&raw]);
            let means = builder.constant(
                Type::Double,
                &[count],
                numbers.iter().map(|number| number.numeric.mean),
            );
            value = builder.apply("Where", &[&missing, &means, &value]);
            let flags = builder.cast(&missing, network.element);
            let weights = numbers.iter().flat_map(
                |Number {
                     numeric, feature, ..
                 }| {
                    let flag = numeric.flag;
                    network
                        .row(feature + usize::from(flag))
                        .map(move |weight| if flag { weight } else { 0.0 })
                },
            );
            terms.push(builder.combine("MatMul", &flags, network.element, &shape, weights));
        }
        value = builder.combine(
            "Sub",
            &value,
            Type::Double,
            &[count],
            numbers.iter().map(|number| number.numeric.offset),
        );
        value = builder.combine(
            "Mul",
            &value,
            Type::Double,
            &[count],
            numbers.iter().map(|number| number.numeric.scale),
        );
        if !network.input_bounds.is_empty() {
            let limits = numbers.iter().map(|number| {
                let bound = (network.input_bounds.iter()).find(|b| b.column == number.feature);
                bound.map_or((f64::MIN, f64::MAX), |bound| (bound.low, bound.high))
            });
            let (lows, highs): (Vec<f64>, Vec<f64>) = limits.unzip();
            value = builder.combine("Max", &value, Type::Double, &[count], lows);
            value = builder.combine("Min", &value, Type::Double, &[count], highs);
        }
        value = builder.combine(
            "Sub",
            &value,
            Type::Double,
            &[count],
            numbers
                .iter()
                .map(|number| network.input_offset[number.feature]),
        );
        value = builder.cast(&value, network.element);
        terms.push(
            builder.combine(
                "MatMul",
                &value,
                network.element,
                &shape,
                numbers
                    .iter()
                    .flat_map(|number| network.row(number.feature)),
            ),
        );
        terms
    }

    fn of_categories(
        &self,
        network: &Network,
        builder: &mut Builder,
        contract: &mut Vec<String>,
    ) -> Vec<String> {
        let names = self.category_names();
        if names.is_empty() {
            return Vec::new();
        }
        contract.push(format!(
            "categories: string [rows, {}], the text of {}, without spaces around it, with 7.0 as 7 \
             and True as true; any value unseen in training counts as none",
            names.len(),
            listed(&names)
        ));
        let text = builder.input("categories", Type::String, names.len());
        let outputs = network.layers[0].1.len();
        let look_up = |(position, category): (usize, &Category<'_>)| {
            let count = category.values.len();
            let position = builder.constant(Type::Int64, &[], [position as f64]);
            let column = builder.node(
                "Gather",
                &[&text, &position],
                vec![Attribute::int("axis", 1)],
            );
            let attributes = vec![
                Attribute::strings("keys_strings", category.values.to_vec()),
                Attribute::ints("values_int64s", (0..count as i64).collect()),
                // A last row of zeros.
                Attribute::int("default_int64", count as i64),
            ];
            let rows = builder.node("LabelEncoder", &[&column], attributes);
            let weights = (category.first_feature..)
                .take(count)
                .flat_map(|feature| network.row(feature));
            let weights = builder.constant(
                network.element,
                &[count + 1, outputs],
                weights.chain(vec![0.0; outputs]),
            );
            builder.apply("Gather", &[&weights, &rows])
        };
        self.categories.iter().enumerate().map(look_up).collect()
    }
}
