//! What the command line makes of a model's settings.

use anyhow::{Context, Result};
use asvrg::Options;
use asvrg_io::{Features, ModelConfig, Schema};

/// Refuses a fit that would run out of memory, by an estimate that errs on the high side.
pub fn require_memory(
    config: &ModelConfig,
    schema: &Schema,
    rows: &Features,
    options: &Options,
) -> Result<()> {
    /// The parameters, their snapshot and gradient, the best so far, and the copies to save.
    const SHARED_VECTORS: f64 = 8.0;
    /// A worker's view of the parameters, and its gradient.
    const VECTORS_PER_WORKER: f64 = 2.0;

    let (features, outputs) = (schema.input.features as f64, schema.target.outputs() as f64);
    let (parameters, bytes_each) = match config {
        ModelConfig::Mlp(config) => {
            let widths = config
                .hidden
                .iter()
                .map(|&width| width as f64)
                .chain([outputs]);
            let (count, _) = widths.fold((0.0, features), |(count, inputs), width| {
                (count + inputs * width, width)
            });
            (count, 4.0)
        }
        ModelConfig::Linear(_) => (features * outputs, 8.0),
        ModelConfig::Fm(config) => (features * outputs * (1.0 + config.rank as f64), 4.0),
    };
    let threads = options.threads.unwrap_or_else(asvrg::available_threads);
    // On sparse rows a worker touches only its rows' columns, and keeps just its gradient.
    let per_worker = if schema.input.sparse { 0.5 } else { 1.0 } * VECTORS_PER_WORKER;
    let vectors = SHARED_VECTORS + per_worker * threads as f64;
    let per_row = match config {
        ModelConfig::Mlp(_) | ModelConfig::Fm(_) if rows.is_paged() => 8.0,
        // A score and a derivative for each output.
        _ => 16.0 * outputs,
    };
    let bytes = parameters * bytes_each * vectors + per_row * rows.rows() as f64;
    asvrg_io::require_memory(bytes as usize).with_context(|| {
            format!("cannot train {parameters} weights for {features} features; use fewer features, a smaller model or fewer --threads")
        })
}

/// The settings that tell one model of this kind from another.
pub fn shape(config: &ModelConfig) -> Vec<String> {
    match config {
        ModelConfig::Mlp(config) => {
            let hidden: Vec<String> = config.hidden.iter().map(usize::to_string).collect();
            vec![
                format!("hidden {}", hidden.join(",")),
                config.activation.to_string(),
            ]
        }
        ModelConfig::Linear(config) => config
            .loss
            .iter()
            .map(|loss| format!("{loss} loss"))
            .collect(),
        ModelConfig::Fm(config) => vec![format!("rank {}", config.rank)],
    }
}
