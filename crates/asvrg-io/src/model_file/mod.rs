//! A trained model on disk. `docs/model-format.md` is the specification.

pub(crate) mod container;
mod tensors;

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::{Model, ModelKind};
use crate::output::Output;
use crate::schema::Schema;
use crate::source::Source;
use container::{Reader, Writer, damaged};
use tensors::Architecture;

/// A model with all that is needed to apply it to a file.
#[derive(Debug)]
pub struct ModelFile {
    /// The weights.
    pub model: Model,
    /// What its inputs and outputs mean.
    pub schema: Schema,
    /// How it was trained and how well it did, for people to read. No prediction depends on it.
    pub training: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct Metadata<S, T> {
    model: Architecture,
    #[serde(flatten)]
    schema: S,
    #[serde(default)]
    training: T,
}

impl ModelFile {
    /// What the user asked to train.
    pub fn kind(&self) -> ModelKind {
        match self.model {
            Model::Mlp(_) => ModelKind::Mlp,
            Model::Linear(_) => ModelKind::Linear,
            Model::Fm(_) if self.schema.input.pair.is_some() => ModelKind::Mf,
            Model::Fm(_) => ModelKind::Fm,
        }
    }

    /// Writes the model, and returns the path that it went to.
    ///
    /// # Errors
    /// If the file cannot be written. An earlier one is then as it was.
    pub fn save(&self, output: &Output) -> Result<PathBuf> {
        let mut writer = Writer::default();
        let metadata = Metadata {
            model: tensors::write(&self.model, &mut writer),
            schema: &self.schema,
            training: &self.training,
        };
        let version = if metadata.model.has_bounds() { 2 } else { 1 };
        output.write(|file| file.write_all(&writer.finish(version, metadata)?))
    }

    /// Reads a model.
    ///
    /// # Errors
    /// If the file is unreadable, damaged, not ours, or of a newer version.
    pub fn load(path: &Path) -> Result<Self> {
        let source = File::open(path).and_then(Source::of_file);
        let bytes = source
            .map_err(|cause| Error::read(path, cause))?
            .rest(path)?;
        Self::from_bytes(&bytes).map_err(|problem| Error::content(path, problem))
    }

    fn from_bytes(bytes: &[u8]) -> std::result::Result<Self, String> {
        // The tensors are copied out, and then into the model's own layout.
        crate::limits::require_memory(2 * bytes.len()).map_err(|cause| cause.to_string())?;
        let (reader, metadata): (_, Metadata<Schema, _>) = Reader::open(bytes)?;
        let Metadata {
            model,
            schema,
            training,
        } = metadata;
        let model = tensors::read(&reader, model)?;
        let Schema { input, target } = &schema;
        if input.features == model.inputs()
            && input.is_consistent()
            && target.suits(model.loss(), model.outputs())
        {
            Ok(Self {
                model,
                schema,
                training,
            })
        } else {
            Err(damaged("its description does not fit its tensors"))
        }
    }
}
