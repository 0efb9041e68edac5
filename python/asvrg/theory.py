"""The steps, epoch lengths and bounds that the convergence theorems of ASVRG guarantee."""

from asvrg._asvrg import MAX_MU, Assumptions, Guarantee

__all__ = ["MAX_MU", "Assumptions", "Guarantee"]
