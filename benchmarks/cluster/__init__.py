"""Benchmarks of `asvrg.dask`."""
