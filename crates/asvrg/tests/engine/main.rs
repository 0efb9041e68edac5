//! The library through its public interface.

mod auto;
mod awkward;
mod factors;
mod held_out;
mod incremental;
mod linear;
mod linear_dense;
mod mlp;
mod problems;
mod resume;
mod shards;
mod solvers;
