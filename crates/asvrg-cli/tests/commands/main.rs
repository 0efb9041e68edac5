//! Runs the `asvrg` binary as a user would.

mod bad_input;
mod convert;
mod models;
mod nothing_lost;
mod old_checkpoints;
mod speedup;
mod support;
mod tasks;
mod theory;
mod workflow;
