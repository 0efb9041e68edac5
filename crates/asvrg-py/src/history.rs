//! A stream's history as a dictionary of arrays, which Python can pickle and extend.

use asvrg::{History, Moments};
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::model::{copied, shaped, vector};

/// From what `write` gave, or from the number of rows of an earlier fit.
pub fn read(history: &Bound<'_, PyAny>) -> PyResult<History> {
    if let Ok(rows) = history.extract() {
        return Ok(History::after(rows));
    }
    let number = |name| history.get_item(name)?.extract::<f64>();
    let moments = |name| -> PyResult<Vec<Moments>> {
        let (table, _) = copied::<f64, 2>(history.get_item(name)?)?;
        let rows = table.as_chunks().0.iter();
        let of_row = |&[count, mean, scatter, reach]: &[f64; 4]| Moments {
            count,
            mean,
            scatter,
            reach,
        };
        Ok(rows.map(of_row).collect())
    };
    Ok(History {
        earlier_rows: number("earlier_rows")?,
        rows: number("rows")?,
        weight: number("weight")?,
        columns: moments("columns")?,
        targets: moments("targets")?,
        gradients: vector(history.get_item("gradients")?)?,
    })
}

pub fn write(py: Python<'_>, history: History) -> PyResult<Bound<'_, PyDict>> {
    let table = |moments: &[Moments]| {
        let rows = moments
            .iter()
            .map(|m| [m.count, m.mean, m.scatter, m.reach]);
        shaped(
            py,
            rows.collect::<Vec<_>>().into_flattened(),
            [moments.len(), 4],
        )
    };
    let written = PyDict::new(py);
    written.set_item("earlier_rows", history.earlier_rows)?;
    written.set_item("rows", history.rows)?;
    written.set_item("weight", history.weight)?;
    written.set_item("columns", table(&history.columns)?)?;
    written.set_item("targets", table(&history.targets)?)?;
    written.set_item("gradients", history.gradients.into_pyarray(py))?;
    Ok(written)
}
