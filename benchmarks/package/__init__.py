"""Benchmarks of the Python package, timed around its calls, so that conversion is charged."""
