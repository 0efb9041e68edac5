//! The state of an unfinished fit on disk, tied to the data and the settings that it came from.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::examples::{Examples, Storage, TargetValues};
use crate::model_file::container::{Reader, Writer};
use crate::output::Output;
use crate::schema::Schema;
use crate::source::read_all;

const STATE_TENSOR: &str = "state";

/// What a fit must share with a checkpoint to go on from it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The CRC-32 of the rows as encoded, so the same rows in another format or file still match.
    data: u32,
    settings: Value,
}

#[derive(Serialize, Deserialize)]
struct Metadata<F> {
    checkpoint: F,
}

impl Fingerprint {
    /// `settings` is an object with an entry for each option that affects the fit.
    pub fn new(
        schema: &Schema,
        train: &Examples,
        validation: Option<&Examples>,
        settings: Value,
    ) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        let mut add = |bytes: &[u8]| {
            hasher.update(&bytes.len().to_le_bytes());
            hasher.update(bytes);
        };
        add(cast_slice(&[
            schema.input.features as f64,
            schema.input.scale,
        ]));
        add(schema.target.task.name().as_bytes());
        for examples in [train].into_iter().chain(validation) {
            match examples.features.storage() {
                Storage::Dense(array) => add(array.values.as_bytes()),
                Storage::Sparse(rows) => [
                    cast_slice(&rows.offsets),
                    cast_slice(&rows.indices),
                    cast_slice(&rows.values),
                ]
                .into_iter()
                .for_each(&mut add),
            }
            match &examples.targets {
                TargetValues::Classes(classes) => add(cast_slice(classes)),
                TargetValues::Numbers(numbers) => add(cast_slice(numbers)),
            }
            add(cast_slice(examples.weights.as_deref().unwrap_or_default()));
        }
        Self {
            data: hasher.finalize(),
            settings,
        }
    }

    /// Checks that a checkpoint written to `path` would destroy nothing but an earlier one.
    ///
    /// # Errors
    /// If a file there holds anything else, or cannot be read.
    pub fn require_replaceable(path: &Path) -> Result<()> {
        if !(path.metadata()).is_ok_and(|found| found.is_file() && found.len() > 0) {
            return Ok(());
        }
        let problem = "this is not a checkpoint, or it is damaged, and --checkpoint would \
                       overwrite it; choose another name, or remove the file";
        Reader::open::<Metadata<Self>>(&contents(path)?)
            .map(drop)
            .map_err(|_| Error::content(path, problem))
    }

    /// Writes a checkpoint of the library's `state`.
    ///
    /// # Errors
    /// If the file cannot be written. The previous checkpoint is then as it was.
    pub fn save(&self, state: &[u8], output: &Output) -> Result<()> {
        let mut writer = Writer::default();
        writer.add(STATE_TENSOR, &[state.len()], state);
        output
            .write(|file| file.write_all(&writer.finish(1, Metadata { checkpoint: self })?))
            .map(drop)
    }

    /// The library's state from a checkpoint.
    ///
    /// # Errors
    /// If the file is not a sound checkpoint, or is one of other data or settings.
    pub fn load(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes = contents(path)?;
        let unusable = |_| {
            Error::content(
                path,
                "this is not a checkpoint, or it is damaged or from a newer asvrg; train again without --resume",
            )
        };
        let (reader, Metadata::<Self> { checkpoint: saved }) =
            Reader::open(&bytes).map_err(unusable)?;
        let difference = if saved.settings != self.settings {
            format!(
                "other settings ({})",
                differences(&saved.settings, &self.settings)
            )
        } else if saved.data != self.data {
            "other data".to_owned()
        } else {
            return reader
                .get(STATE_TENSOR)
                .map(|([_], state)| state)
                .map_err(unusable);
        };
        let problem = format!(
            "the checkpoint was made with {difference}; repeat its command, or train again without --resume"
        );
        Err(Error::content(path, problem))
    }
}

fn contents(path: &Path) -> Result<Vec<u8>> {
    File::open(path)
        .and_then(read_all)
        .map_err(|cause| Error::read(path, cause))
}

fn differences(saved: &Value, now: &Value) -> String {
    let names: BTreeSet<_> = [saved, now]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|object| object.keys())
        .collect();
    let shown = |value: &Value| {
        if value.is_null() {
            "not given".to_owned()
        } else {
            value.to_string()
        }
    };
    let differing = names.into_iter().filter(|&name| saved[name] != now[name]);
    let lines: Vec<_> = differing
        .map(|name| {
            format!(
                "{name} was {}, and is now {}",
                shown(&saved[name]),
                shown(&now[name])
            )
        })
        .collect();
    lines.join("; ")
}
