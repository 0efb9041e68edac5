//! A trained model, to predict with or to take apart into arrays.

use asvrg::{FmParts, Layer, LinearParts, LinearView, Loss, MlpParts, Real};
use asvrg_io::Model::{Fm, Linear, Mlp};
use numpy::ndarray::IntoDimension;
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray2, PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::data::{RowArrays, RowSlices, entries};
use crate::error::from_library;

/// Immutable, so that any number of threads may use it.
#[pyclass(frozen, module = "asvrg._asvrg")]
pub struct Model(pub asvrg_io::Model);

/// `values` as an array of this shape, without a copy.
pub fn shaped<T: Element, S: IntoDimension>(
    py: Python<'_>,
    values: Vec<T>,
    shape: S,
) -> PyResult<Bound<'_, PyArray<T, S::Dim>>> {
    values.into_pyarray(py).reshape(shape)
}

/// The entries and the shape of an array with `N` dimensions.
pub fn copied<T: Element + Copy, const N: usize>(
    array: Bound<'_, PyAny>,
) -> PyResult<(Vec<T>, [usize; N])> {
    // A pickle's out-of-band buffers may begin at any address.
    let array = match array.getattr("flags")?.getattr("aligned")?.is_truthy()? {
        true => array,
        false => array.call_method0("copy")?,
    };
    let array = array.cast_into::<PyArrayDyn<T>>()?.try_readonly()?;
    let shape = array.shape().try_into().map_err(|_| {
        PyValueError::new_err(format!("expected {N} dimensions, found {}", array.ndim()))
    })?;
    Ok((entries(&array)?.to_vec(), shape))
}

pub fn vector<T: Element + Copy>(array: Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    Ok(copied::<T, 1>(array)?.0)
}

fn layer(weights: Bound<'_, PyAny>, bias: Bound<'_, PyAny>) -> PyResult<Layer> {
    let (weights, [inputs, outputs]) = copied(weights)?;
    Ok(Layer {
        inputs,
        outputs,
        weights,
        bias: vector(bias)?,
    })
}

/// In Python a bound is (column, low, high).
fn triples(bounds: &[asvrg::Bound]) -> Vec<(usize, f64, f64)> {
    bounds.iter().map(|b| (b.column, b.low, b.high)).collect()
}

fn bounds_from(triples: Bound<'_, PyAny>) -> PyResult<Vec<asvrg::Bound>> {
    let bound = |(column, low, high)| asvrg::Bound { column, low, high };
    Ok(triples
        .extract::<Vec<_>>()?
        .into_iter()
        .map(bound)
        .collect())
}

#[pymethods]
impl Model {
    /// From a dictionary such as `parts` gives.
    #[new]
    pub fn new(parts: &Bound<'_, PyAny>) -> PyResult<Self> {
        let part = |name| parts.get_item(name);
        let text = |name| part(name)?.extract::<String>();
        let loss: Loss = text("loss")?.parse().map_err(from_library)?;
        let model = match text("kind")?.as_str() {
            "mlp" => {
                let layers: Vec<(_, _)> = part("layers")?.extract()?;
                let layers = layers
                    .into_iter()
                    .map(|(weights, bias)| layer(weights, bias));
                asvrg::Mlp::from_parts(MlpParts {
                    layers: layers.collect::<PyResult<_>>()?,
                    activation: text("activation")?.parse().map_err(from_library)?,
                    loss,
                    input_bounds: bounds_from(part("input_bounds")?)?,
                    input_offset: vector(part("input_offset")?)?,
                    output_offset: vector(part("output_offset")?)?,
                })
                .map(Mlp)
            }
            "linear" => {
                let (weights, [inputs, outputs]) = copied(part("weights")?)?;
                let bias = vector(part("bias")?)?;
                asvrg::Linear::from_parts(LinearParts {
                    inputs,
                    outputs,
                    weights,
                    bias,
                    loss,
                })
                .map(Linear)
            }
            "fm" => {
                let (factors, [inputs, outputs, rank]) = copied(part("factors")?)?;
                asvrg::Fm::from_parts(FmParts {
                    inputs,
                    outputs,
                    rank,
                    weights: copied::<_, 2>(part("weights")?)?.0,
                    factors,
                    bias: vector(part("bias")?)?,
                    input_bounds: bounds_from(part("input_bounds")?)?,
                    input_offset: vector(part("input_offset")?)?,
                    loss,
                })
                .map(Fm)
            }
            kind => Err(asvrg::Error::Model(format!("unknown kind {kind:?}"))),
        };
        model.map(Self).map_err(from_library)
    }

    /// A copy of all that defines the model.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let parts = PyDict::new(py);
        parts.set_item("loss", self.0.loss().name())?;
        match &self.0 {
            Mlp(model) => {
                let mlp = model.to_parts();
                let layers = mlp.layers.into_iter().map(|layer| {
                    let weights = shaped(py, layer.weights, [layer.inputs, layer.outputs])?;
                    Ok((weights, layer.bias.into_pyarray(py)))
                });
                parts.set_item("kind", "mlp")?;
                parts.set_item("layers", layers.collect::<PyResult<Vec<_>>>()?)?;
                parts.set_item("activation", mlp.activation.name())?;
                parts.set_item("input_bounds", triples(&mlp.input_bounds))?;
                parts.set_item("input_offset", mlp.input_offset.into_pyarray(py))?;
                parts.set_item("output_offset", mlp.output_offset.into_pyarray(py))?;
            }
            Linear(model) => {
                let (linear, shape) = (model.view(), [model.inputs(), model.outputs()]);
                parts.set_item("kind", "linear")?;
                parts.set_item("weights", linear.weights.to_pyarray(py).reshape(shape)?)?;
                parts.set_item("bias", linear.bias.to_pyarray(py))?;
            }
            Fm(model) => {
                let fm = model.to_parts();
                let shape = [fm.inputs, fm.outputs, fm.rank];
                parts.set_item("kind", "fm")?;
                parts.set_item("weights", shaped(py, fm.weights, [fm.inputs, fm.outputs])?)?;
                parts.set_item("factors", shaped(py, fm.factors, shape)?)?;
                parts.set_item("bias", fm.bias.into_pyarray(py))?;
                parts.set_item("input_bounds", triples(&fm.input_bounds))?;
                parts.set_item("input_offset", fm.input_offset.into_pyarray(py))?;
            }
        }
        Ok(parts)
    }

    fn loss(&self) -> &'static str {
        self.0.loss().name()
    }

    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>(), (self.parts(py)?,)).into_pyobject(py)
    }

    /// One row of predictions for each of `rows`.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: RowArrays<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (rows, outputs) = (rows.lend()?, self.0.outputs());
        let predictions = py
            .detach(|| self.0.predict(rows.checked()?, threads))
            .map_err(from_library)?;
        let shape = [predictions.len() / outputs, outputs];
        shaped(py, predictions, shape)
    }
}

#[derive(FromPyObject)]
pub enum Weights<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

/// As `Model.predict`, straight from a linear model's arrays. Float32 weights give float32
/// predictions if those may be `rounded`.
#[pyfunction]
pub fn predict_linear<'py>(
    model: (Weights<'py>, PyReadonlyArray1<'py, f64>, String),
    rows: RowArrays<'py>,
    threads: Option<usize>,
    rounded: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (weights, bias, loss) = model;
    let (py, rows, bias) = (bias.py(), rows.lend()?, entries(&bias)?);
    let others = (bias, loss.parse().map_err(from_library)?, threads);
    match &weights {
        Weights::F64(weights) => predict_in::<_, f64>(py, entries(weights)?, others, rows),
        Weights::F32(weights) if rounded => {
            predict_in::<_, f32>(py, entries(weights)?, others, rows)
        }
        Weights::F32(weights) => predict_in::<_, f64>(py, entries(weights)?, others, rows),
    }
}

fn predict_in<'py, W: Real, P: Real + Element>(
    py: Python<'py>,
    weights: &[W],
    (bias, loss, threads): (&[f64], Loss, Option<usize>),
    rows: RowSlices,
) -> PyResult<Bound<'py, PyAny>> {
    let model = LinearView {
        weights,
        bias,
        loss,
    };
    let predictions: Vec<P> = py
        .detach(|| match rows {
            RowSlices::Sparse(offsets, indices, values, columns) => {
                model.predict_csr((offsets, indices, values), columns, threads)
            }
            RowSlices::Dense(..) => model.predict(rows.checked()?, threads),
        })
        .map_err(from_library)?;
    let shape = [predictions.len() / bias.len(), bias.len()];
    shaped(py, predictions, shape).map(Bound::into_any)
}
