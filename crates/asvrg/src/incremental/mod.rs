//! Training on a stream of batches, of which each is seen once and none is kept.
//!
//! A batch may be one row or one class, so it can tell neither scales nor steps. Both come from the
//! [`History`]: the model is put into the units that all rows so far suggest, takes one pass of
//! proximal AdaGrad steps (Duchi et al. 2011), and is put back. The weights from one input share a
//! step, which keeps the history small and independent of how they are laid out.

mod history;
mod lesson;
mod steps;

pub(crate) use history::Centring;
pub use history::{History, Moments};
pub(crate) use lesson::{Lesson, Pupil};
pub(crate) use steps::Rates;
