//! Reads and writes real files through the public interface.

mod arrays;
mod converted;
mod encoder;
mod libsvm;
mod matching;
mod model_file;
mod npz;
mod output;
mod parquet;
mod round_trips;
mod support;
mod tables;
mod targets;
