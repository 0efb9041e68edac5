//! The state of a fit between two epochs, as bytes: a version, the fit's key, and then CBOR.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::control::Control;
use super::run::Point;
use super::{Ledger, Setup};
use crate::random::Key;
use crate::real::Real;
use crate::{Error, Result};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Real")]
pub(super) struct Checkpoint<'a, T: Real> {
    /// The terms, the length of x and the batch.
    pub sizes: [usize; 3],
    pub seconds: f64,
    pub epochs: u64,
    pub ledger: Cow<'a, Ledger>,
    pub kept: Cow<'a, Point<T>>,
    pub best: Option<Cow<'a, Point<T>>>,
    pub control: Cow<'a, Control>,
    pub engine: Vec<f64>,
}

impl<T: Real> Checkpoint<'_, T> {
    pub fn sizes(setup: &Setup, dimension: usize) -> [usize; 3] {
        [setup.terms, dimension, setup.batch]
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = [VERSION, self.ledger.key.0].map(u64::to_le_bytes).concat();
        ciborium::into_writer(self, &mut bytes)
            .map_err(|error| Error::Checkpoint(error.to_string()))?;
        Ok(bytes)
    }

    pub fn decode(bytes: &[u8], setup: &Setup, dimension: usize) -> Result<Self> {
        let saved: Self = ciborium::from_reader(split(bytes)?.1)
            .map_err(|error| Error::Checkpoint(format!("it is damaged: {error}")))?;
        let (found, expected) = (saved.sizes, Self::sizes(setup, dimension));
        if found != expected {
            return Err(Error::Checkpoint(format!(
                "its rows, parameters and batch are {found:?}, but this fit's are {expected:?}; resume with the same data, settings, threads and kind of processor"
            )));
        }
        Ok(saved)
    }
}

/// The key of the fit that wrote `bytes`.
pub(super) fn key(bytes: &[u8]) -> Result<Key> {
    split(bytes).map(|parts| parts.0)
}

fn split(bytes: &[u8]) -> Result<(Key, &[u8])> {
    let [version, key, ..] = bytes.as_chunks().0 else {
        return Err(Error::Checkpoint("it is cut off".into()));
    };
    match u64::from_le_bytes(*version) {
        VERSION => Ok((Key(u64::from_le_bytes(*key)), &bytes[16..])),
        other => Err(Error::Checkpoint(format!(
            "its version is {other}, and this asvrg reads {VERSION}"
        ))),
    }
}
