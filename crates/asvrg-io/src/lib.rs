//! Files for [`asvrg`]: data in, models out and in again.
//!
//! [`read_training`] reads CSV, Parquet, LIBSVM, NPY, NPZ or IDX, compressed or not, and settles a
//! [`Schema`]: what the columns mean. The schema is saved in the [`ModelFile`], and every later
//! file is read through it with [`read_examples`] or a [`FeatureReader`].
//!
//! For data that is larger than memory, [`convert()`] writes a file that all of these map.

mod archive;
mod array;
mod buffer;
mod checkpoint;
mod convert;
mod converted;
mod data_file;
mod encoder;
mod error;
mod examples;
mod labels;
mod limits;
mod lineup;
mod mapping;
mod matching;
mod model;
mod model_config;
mod model_file;
mod named;
mod notes;
mod onnx;
mod options;
mod output;
mod recommend;
mod schema;
mod source;
mod sparse;
mod table;
mod target;
mod text;
mod threads;
mod training;

pub use array::{Array, Values};
pub use buffer::Buffer;
pub use checkpoint::Fingerprint;
pub use convert::{Conversion, Encoding, convert};
pub use error::{Error, Result, counted, listed};
pub use examples::{DataSource, Examples, Features, Storage, TargetValues};
pub use limits::require_memory;
pub use mapping::{keep_freed_blocks, share_one_heap_under_a_limit};
pub use matching::{FeatureReader, read_examples};
pub use model::{Model, ModelKind};
pub use model_config::ModelConfig;
pub use model_file::ModelFile;
pub use onnx::Onnx;
pub use options::{DecimalMark, ReadOptions, TextFormat};
pub use output::{Output, discard_unfinished};
pub use recommend::Recommender;
pub use schema::{Column, Date, Input, Numeric, Pair, Role, Schema, Target, Task};
pub use sparse::SparseRows;
pub use table::date::{DateOrder, DateSpelling, is_date_format};
pub use training::{TrainingChoices, read_training};
