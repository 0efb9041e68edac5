from collections.abc import Callable
from os import PathLike
from typing import Any, Protocol, Self, TypeAlias, final, type_check_only

from numpy.typing import NDArray

__all__ = [
    "MAX_MU",
    "VERSION",
    "Assumptions",
    "Guarantee",
    "Model",
    "Shard",
    "available_threads",
    "encode_table",
    "fit",
    "fit_batch",
    "fit_shards",
    "load_libsvm",
    "load_model",
    "merge_replies",
    "minimize",
    "run_command",
    "save_model",
]

_Array: TypeAlias = NDArray[Any]
_Dict: TypeAlias = dict[str, Any]
_Path: TypeAlias = str | PathLike[str]
# Offsets (uint64), indices (uint32), values (float32) and the number of columns.
_Sparse: TypeAlias = tuple[_Array, _Array, _Array, int]
_Rows: TypeAlias = _Array | _Sparse
# Rows; labels (uint32) and their count, or values (float64) and their task; weights.
_Data: TypeAlias = tuple[_Rows, tuple[_Array, int | str], _Array | None]
_Observer: TypeAlias = Callable[[_Dict], object] | None

VERSION: str
MAX_MU: float

@final
class Model:
    def __new__(cls, parts: _Dict) -> Self: ...
    def parts(self) -> _Dict: ...
    def loss(self) -> str: ...
    def outputs(self) -> int: ...
    def predict(self, rows: _Rows, threads: int | None) -> _Array: ...

def predict_linear(
    model: tuple[_Array, _Array, str], rows: _Rows, threads: int | None, rounded: bool
) -> _Array: ...

@final
class Shard:
    def __new__(cls, blocks: list[_Data], index: int, threads: int) -> Self: ...
    def answer(self, brief: bytes, request: bytes) -> bytes: ...
    def parts(self) -> tuple[_Data, int, int]: ...

@type_check_only
class _Transport(Protocol):
    def brief(self, brief: bytes, /) -> None: ...
    def ask(self, request: bytes, /) -> None: ...
    def reply(self, seconds: float, /) -> bytes | None: ...

@final
class Assumptions:
    def __new__(
        cls,
        samples: int,
        delay: int,
        lipschitz: float,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        mu: float | None = None,
    ) -> Self: ...
    def guarantee(self, theorem: int | None = None) -> Guarantee: ...
    def lemma_step(self, rho_1: float | None = None, rho_2: float | None = None) -> float: ...

@final
class Guarantee:
    @property
    def theorem(self) -> int: ...
    @property
    def step(self) -> float: ...
    @property
    def epoch_length(self) -> int: ...
    def bound(self, gap: float, updates: int) -> float: ...
    def updates_needed(self, gap: float, epsilon: float, eta: float) -> float: ...

def fit(
    config: _Dict,
    options: _Dict,
    train: _Data,
    validation: _Data | None,
    start: Model | None,
    observer: _Observer,
) -> tuple[Model, _Dict, BaseException | None]: ...
def fit_batch(
    config: _Dict,
    options: _Dict,
    batch: _Data,
    history: _Dict | int,
    start: Model | None,
    observer: _Observer,
) -> tuple[tuple[Model, _Dict, BaseException | None], _Dict]: ...
def fit_shards(
    config: _Dict, options: _Dict, transport: _Transport, observer: _Observer
) -> tuple[Model, _Dict, BaseException | None]: ...
def merge_replies(replies: list[bytes]) -> bytes: ...
def minimize(
    gradient: tuple[int, int] | Callable[[_Array, _Array], tuple[float, _Array]],
    start: _Array,
    terms: int,
    smooth: bool,
    options: _Dict,
    observer: _Observer,
) -> tuple[_Array, _Dict, BaseException | None]: ...
def save_model(path: _Path, parts: _Dict, schema: _Dict, training: _Dict) -> None: ...
def load_model(path: _Path) -> tuple[Model, _Dict, Any]: ...
def encode_table(path: _Path, input: _Dict, header: bool) -> list[_Rows]: ...
def load_libsvm(
    path: _Path, index_base: int | None, threads: int | None
) -> tuple[_Sparse, _Array]: ...
def available_threads() -> int: ...
def run_command(arguments: list[str]) -> int: ...
