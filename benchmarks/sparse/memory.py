"""Peak resident memory of a linear fit, reading included, against what it has to hold.

That is 8 bytes a non-zero, and an allowance for the solver's vectors. The files are
reviews/train.svm, and generated rows as LIBSVM and as NPZ.
"""

from pathlib import Path

from benchmarks import asvrg_cli, memory, report
from benchmarks.convex.problem import Matrix, stage_rows
from benchmarks.files.common import existing, train
from benchmarks.sparse import generated
from benchmarks.sparse.tasks import read_libsvm

LIMIT = 1.3
NON_ZERO_BYTES = 8
# A 64-bit offset and four 32-bit values for a row; eight 32-bit values for a feature.
ROW_BYTES, FEATURE_BYTES = 24, 32
# Writing text is slow, so the generated files repeat one block of rows.
BLOCK_NON_ZEROS, BLOCKS = 10**6, 20


def _measure(
    asvrg: asvrg_cli.Asvrg, arguments: list[object], non_zeros: int, rows: int, features: int
) -> tuple[float, float]:
    """The peak and the need, in megabytes."""
    peak = asvrg.folder / "peak.txt"
    train(asvrg, *arguments, "--model", "linear", "--passes", 14, wrapper=memory.launcher(peak))
    need = NON_ZERO_BYTES * non_zeros + ROW_BYTES * rows + FEATURE_BYTES * features
    return int(peak.read_text()) / 1e6, need / 1e6


def run(root: Path, binary: Path) -> None:
    from scipy.sparse import vstack
    from sklearn.datasets import dump_svmlight_file

    reviews = existing(root / "reviews/train.svm")
    block, y = generated.rows(BLOCK_NON_ZEROS)
    x = vstack([block] * BLOCKS)
    with asvrg_cli.in_empty_folder(binary) as asvrg:
        text = asvrg.folder / "rows.svm"
        dump_svmlight_file(block, y, str(text), zero_based=False)
        text.write_bytes(text.read_bytes() * BLOCKS)
        files: dict[str, tuple[list[object], Matrix]] = {
            "reviews, LIBSVM": ([reviews], read_libsvm(reviews)[0]),
            "generated, LIBSVM": ([text], x),
            "generated, NPZ": (stage_rows(asvrg.folder, x, y[None].repeat(BLOCKS, 0).ravel()), x),
        }
        results = {
            name: _measure(asvrg, arguments, rows.nnz, *rows.shape)
            for name, (arguments, rows) in files.items()
        }
    report.save("sparse-memory", results)
    report.table(
        ["File", "Peak, MB", "Need, MB", "Ratio"],
        [[n, f"{p:.0f}", f"{need:.0f}", f"{p / need:.2f}×"] for n, (p, need) in results.items()],
    )
    for name, (peak, need) in results.items():
        report.verdict(f"{name}: within {LIMIT}× of the need", peak <= LIMIT * need)
