//! Groups of arguments that commands share.

mod checkpoint;
mod data;
mod fit;
mod model;
mod read;

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

pub use checkpoint::CheckpointArgs;
pub use data::{DataArgs, EncodingArgs, LabelledArgs, TrainingData};
pub use fit::FitArgs;
pub use model::ModelArgs;
pub use read::ReadArgs;

pub const DATA_HELP: &str = "The rows: CSV, Parquet, LIBSVM, NPY, NPZ, IDX or from asvrg convert, compressed or not; - is standard input";

/// Seconds, unless the number ends in `m` or `h`.
fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0)];
    let with_unit = units
        .into_iter()
        .find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
    let (number, seconds) = with_unit.unwrap_or((text, 1.0));
    (number.parse::<f64>().ok())
        .and_then(|number| Duration::try_from_secs_f64(number * seconds).ok())
        .ok_or("expected a time such as 90 (seconds), 30m or 2h")
}

/// Parses one of `all` by its name, and lists the names in the help.
pub fn one_of<T>(
    all: &[T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T>
where
    T: Copy + Send + Sync + 'static,
{
    let all = all.to_vec();
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(move |given| {
        all.iter()
            .copied()
            .find(|&choice| name(choice) == given)
            .ok_or("not a choice")
    })
}
