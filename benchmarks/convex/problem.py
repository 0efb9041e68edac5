"""The objective of a linear model, computed here in float64 whoever found the weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Array

# The largest relative distance from the least objective that counts as solved.
BAR = 1e-4
CLASS_LOSSES = ("logistic", "softmax", "squared-hinge")
LOSSES = (*CLASS_LOSSES, "squared", "huber", "poisson")

# A NumPy array or a SciPy CSR matrix.
Matrix = Any


def stage_rows(folder: Path, x: Matrix, y: Array) -> list[object]:
    """Write rows and targets to `folder`, and return the arguments that name them."""
    from scipy.sparse import save_npz

    np.save(folder / "y.npy", y)
    if isinstance(x, np.ndarray):
        np.save(folder / "x.npy", x)
        return ["x.npy", "--labels", "y.npy"]
    save_npz(folder / "x.npz", x, compressed=False)
    return ["x.npz", "--labels", "y.npy"]


@dataclass(frozen=True)
class Penalty:
    """λ₁‖w‖₁ + λ₂‖w‖²/2, and the constraints."""

    l1: float = 0.0
    l2: float = 0.0
    intercept: bool = True
    non_negative: bool = False

    def options(self) -> list[object]:
        flags = {"--no-intercept": not self.intercept, "--non-negative": self.non_negative}
        return ["--l1", self.l1, "--l2", self.l2, *(flag for flag, on in flags.items() if on)]


@dataclass(frozen=True)
class Problem:
    """Weighted mean loss plus a penalty. Classes are numbered from zero."""

    x: Matrix
    y: Array
    loss: str
    penalty: Penalty
    row_weights: Array | None = None
    huber_delta: float = 1.0

    @property
    def outputs(self) -> int:
        classes = int(self.y.max()) + 1 if self.loss in CLASS_LOSSES else 1
        return 1 if classes == 2 and self.loss != "softmax" else classes

    def losses(self, scores: Array) -> tuple[Array, Array, Array]:
        """Each row's loss, and its slope and curvature by each of its scores."""
        column = self.y[:, None]
        y = (column == np.arange(self.outputs) if self.outputs > 1 else column).astype(np.float64)
        match self.loss:
            case "softmax":
                total = np.logaddexp.reduce(scores, axis=1, keepdims=True)
                chance = np.exp(scores - total)
                value, slope, curvature = y * (total - scores), chance - y, chance * (1 - chance)
            case "logistic":
                value = np.logaddexp(0, (1 - 2 * y) * scores)
                chance = 0.5 + 0.5 * np.tanh(scores / 2)
                slope, curvature = chance - y, chance * (1 - chance)
            case "squared-hinge":
                short = np.maximum(1 - (2 * y - 1) * scores, 0)
                value, slope, curvature = short**2, (2 - 4 * y) * short, 2.0 * (short > 0)
            case "poisson":
                curvature = np.exp(scores)
                slope = curvature - y
                value = slope + y * (np.log(np.where(y > 0, y, 1)) - scores)
            case _:
                delta = self.huber_delta if self.loss == "huber" else np.inf
                slope = np.clip(scores - y, -delta, delta)
                value, curvature = slope * (scores - y - slope / 2), 1.0 * (abs(slope) < delta)
        return value.sum(axis=1), slope, curvature

    def objective(self, weight: Array, bias: Array | float = 0.0) -> float:
        """The value at `weight`, features × outputs. It is infinite outside the constraints."""
        penalty = self.penalty
        if (penalty.non_negative and weight.min() < 0) or (not penalty.intercept and np.any(bias)):
            return np.inf
        weight = weight.astype(np.float64).reshape(self.x.shape[1], self.outputs)
        # Idle BLAS threads spin for a while, and would take a core from the fit that is timed next.
        with threadpool_limits(1):
            scores = self.x @ weight + bias
        loss = np.average(self.losses(scores)[0], weights=self.row_weights)
        return float(loss + penalty.l1 * abs(weight).sum() + penalty.l2 * (weight**2).sum() / 2)

    def stage(self, folder: Path) -> list[object]:
        """Write the data to `folder`, and return the arguments of `asvrg train` there."""
        arguments = [*stage_rows(folder, self.x, self.y), "--model", "linear"]
        arguments += ["--loss", self.loss, *self.penalty.options()]
        if self.loss in CLASS_LOSSES:
            arguments += ["--task", "classification"]
        if self.loss == "huber":
            arguments += ["--huber-delta", self.huber_delta]
        if self.row_weights is not None:
            np.save(folder / "weights.npy", self.row_weights)
            arguments += ["--weights", "weights.npy"]
        return arguments
