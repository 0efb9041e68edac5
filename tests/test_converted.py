"""The code in docs/large-data.md, run as it stands, reads what `asvrg convert` writes."""

import re
import zlib
from typing import Any

import numpy as np
from support import ROOT, Asvrg


def test_numpy_reads_a_converted_file(asvrg: Asvrg) -> None:
    page = (ROOT / "docs/large-data.md").read_text(encoding="utf-8")
    names: dict[str, Any] = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 3, 2)), random.normal(size=(50, 2))
    np.save(asvrg.folder / "x.npy", np.asfortranarray(x))
    np.save(asvrg.folder / "y.npy", y)

    asvrg.run("convert x.npy --labels y.npy")
    arrays, data = (
        names["arrays"](asvrg.folder / "x.asvrg"),
        (asvrg.folder / "x.asvrg").read_bytes(),
    )
    np.testing.assert_array_equal(arrays["values"], x.ravel())
    np.testing.assert_array_equal(arrays["targets"], y.ravel())
    assert zlib.crc32(data[:-4]) == int.from_bytes(data[-4:], "little")
