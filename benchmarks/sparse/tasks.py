"""The data of each kind of row, how asvrg is run on it, and how an answer is scored.

An answer is the weights with the biases as one more row, or else the test predictions. A lower
score is better.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import model_file
from benchmarks.asvrg_cli import Asvrg
from benchmarks.convex.problem import Matrix, Problem, stage_rows
from benchmarks.datasets import Array
from benchmarks.files.common import column, existing, log_loss


@cache
def read_libsvm(path: Path, features: int | None = None) -> tuple[Matrix, Array]:
    """CSR rows with 32-bit indices, and classes of 0 and 1."""
    from scipy.sparse import csr_matrix
    from sklearn.datasets import load_svmlight_file

    x, y = load_svmlight_file(str(path), n_features=features, zero_based=False, dtype=np.float32)
    return csr_matrix((x.data, x.indices, x.indptr), x.shape), (y > 0).astype(np.int64)


@cache
def _read_ratings(path: Path) -> Array:
    return np.loadtxt(path, np.float32, delimiter=",", skiprows=1)


@dataclass(frozen=True)
class Convex:
    """Scored by the objective's relative distance from `optimum`."""

    problem: Problem
    optimum: float

    @property
    def norm(self) -> str:
        return "l1" if self.problem.penalty.l1 else "l2"

    @property
    def c(self) -> float:
        """The weight of the summed loss against a penalty of strength one."""
        return 1 / ((self.problem.penalty.l1 + self.problem.penalty.l2) * len(self.problem.y))

    def score(self, answer: Array) -> float:
        return self.problem.objective(answer[:-1], answer[-1]) / self.optimum - 1

    def stage(self, folder: Path) -> list[object]:
        return self.problem.stage(folder)

    def answer(self, asvrg: Asvrg) -> Array:
        tensors = model_file.tensors(asvrg.folder / "model")
        return np.vstack([tensors["weight"], tensors["bias"]])


@dataclass(frozen=True)
class Clicks:
    """Two classes in train.svm and test.svm, for a factorization machine. Scored by log loss."""

    folder: Path
    rank: int | None

    def read(self, part: str) -> tuple[Matrix, Array]:
        x, y = read_libsvm(self.folder / "train.svm")
        return (x, y) if part == "train" else read_libsvm(self.folder / f"{part}.svm", x.shape[1])

    def score(self, answer: Array) -> float:
        return log_loss(self.read("test")[1] == 1, answer)

    def stage(self, folder: Path) -> list[object]:
        from scipy.sparse import save_npz

        save_npz(folder / "test.npz", self.read("test")[0], compressed=False)
        return [*stage_rows(folder, *self.read("train")), *_factor_model("fm", self.rank)]

    def answer(self, asvrg: Asvrg) -> Array:
        output = asvrg.run(asvrg.binary, "predict", "model", "test.npz", "--proba")
        return np.array(column(output, "probability_1"), np.float64)


@dataclass(frozen=True)
class Ratings:
    """Numbered users and items in train.csv and test.csv. Scored by RMSE."""

    folder: Path
    rank: int | None

    def path(self, part: str) -> Path:
        return existing(self.folder / f"{part}.csv")

    def read(self, part: str) -> Array:
        """Rows of user, item and rating."""
        return _read_ratings(self.path(part))

    def score(self, answer: Array) -> float:
        return float(np.sqrt(np.mean((answer - self.read("test")[:, 2]) ** 2)))

    def stage(self, folder: Path) -> list[object]:
        columns = ["--user", "user", "--item", "item", "--target", "rating"]
        return [self.path("train"), *columns, *_factor_model("mf", self.rank)]

    def answer(self, asvrg: Asvrg) -> Array:
        output = asvrg.run(asvrg.binary, "predict", "model", self.path("test"))
        return np.array(column(output, "prediction"), np.float64)


def _factor_model(kind: str, rank: int | None) -> list[object]:
    return ["--model", kind, *(["--rank", rank] if rank else [])]


Task = Convex | Clicks | Ratings
