#!/usr/bin/env bash
# Runs every check and test. Needs Rust and Python 3.11 or later; installs the rest into .venv.
set -euo pipefail
cd "$(dirname "$0")"
# Incremental state only slows a build from scratch.
export CARGO_INCREMENTAL=0

[ -x .venv/bin/python ] || python3 -m venv .venv
source .venv/bin/activate
pip install --quiet --requirement tests/requirements.txt --requirement python/tests/requirements.txt

cargo fmt --all --check
rustfmt --edition 2024 --check fuzz/fuzz_targets/*.rs
ruff check .
ruff format --check .
mypy
cargo clippy --locked --workspace --all-targets -- --deny warnings

cargo test --locked --workspace
# The same gradients and fits on the kernels that processors without AVX2 get.
ASVRG_SIMD=portable cargo test --locked --workspace --lib --test engine -- mlp::tests factors::
cargo test --locked --workspace --test small_stack --config 'profile.dev.package.asvrg.opt-level=0' \
    --config 'profile.dev.package.asvrg.debug-assertions=true'
ASVRG="$PWD/target/debug/asvrg" pytest --quiet tests

# A debug build, which reuses the crates that the tests above compiled.
maturin develop --quiet
pytest --quiet python/tests
