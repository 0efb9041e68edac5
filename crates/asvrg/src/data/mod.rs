//! Borrowed rows and targets, and how a fit reads them.

mod csr;
mod dataset;
mod design;
mod evening;
mod matrix;
mod outliers;
mod reader;
mod recoding;
mod responses;
mod scaling;
mod survey;
mod terms;
mod usage;

pub use csr::{Csr, Rows};
pub use dataset::{Dataset, Targets};
pub(crate) use design::{Design, Row, RowBuffer};
pub(crate) use evening::Evening;
pub use matrix::{Elements, Matrix};
pub use outliers::Bound;
pub(crate) use reader::Reader;
pub(crate) use recoding::Recoding;
pub(crate) use responses::{Responses, TargetScaling};
pub(crate) use scaling::Scaling;
pub(crate) use survey::{Columns, Survey};
pub use terms::ClassWeights;
pub(crate) use terms::{Terms, weight};
pub(crate) use usage::{Usage, measure};
