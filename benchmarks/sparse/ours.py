"""asvrg on a task, for any number of fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import asvrg_cli
from benchmarks.files.common import train
from benchmarks.measure import Fit
from benchmarks.sparse.tasks import Convex, Task


@contextmanager
def fitter(binary: Path, task: Task, to_the_cap: bool = True) -> Iterator[Callable[..., Fit]]:
    """A function from further options of `train` to a fit."""
    with asvrg_cli.in_empty_folder(binary) as asvrg:
        arguments = task.stage(asvrg.folder)
        if to_the_cap and isinstance(task, Convex):
            arguments += ["--tol", 0]

        def fit(*options: object) -> Fit:
            result = train(asvrg, *arguments, *options)
            return Fit(result["fit_seconds"], result["passes"], task.answer(asvrg))

        yield fit
