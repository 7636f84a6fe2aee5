"""Have NumPy write the arrays that the tests read: python samples.py (needs ml_dtypes)."""

import io
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np

x = np.arange(6).reshape(2, 3)
words = np.array([["a", "héllo", ""], ["猫", "🙂", "b c"]])
samples = {
    **{f"{kind}{size}": x.astype(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"f{size}": x.astype(f"<f{size}") for size in (2, 4, 8)},
    "bfloat16": x.astype(ml_dtypes.bfloat16),
    "bool": x > 3,
    "scalar": np.array(1.5),
    "vector": np.array([-1], np.int8),
    "empty": np.zeros((0, 3), np.float32),
    "text": words,
    "fortran": np.asfortranarray(np.arange(12, dtype=np.int16).reshape(2, 3, 2)),
    "big-endian": x.astype(">f4"),
    "text-fortran-big-endian": np.asfortranarray(words.astype(">U5")),
    "bytes": np.array([b"ab", b"c"]),
    "format-2": x,
    "format-3": x,
    "pickle": np.array([{}], object),
    "complex": np.array([1j]),
    "structured": np.zeros(1, [("a", "f4")]),
}

with zipfile.ZipFile(Path(__file__).with_name("samples.npz"), "w") as archive:
    for name, array in samples.items():
        data = io.BytesIO()
        np.lib.format.write_array(data, array, {"format-2": (2, 0), "format-3": (3, 0)}.get(name))
        archive.writestr(zipfile.ZipInfo(name + ".npy"), data.getvalue(), zipfile.ZIP_DEFLATED)
