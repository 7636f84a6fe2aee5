#!/usr/bin/env python3
"""Time internal/tensor's copies beside NumPy's, for the table in docs/tensors.md.

    python bench/tensors.py      # needs go and numpy

Both run on one thread. They take turns at rounds of 11 calls, and each figure is
the processor time of the median call in the best round.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
CALLS = 11

# By the names in BenchmarkLayout, which also chooses the dtypes and shapes.
AXES = {"to-nhwc": (0, 2, 3, 1), "to-nchw": (0, 3, 1, 2), "transpose": (1, 0)}
STEPS = {"step-2": 2, "step-16": 16}
CASTS = {"to-float32": "float32"}

Case = tuple[str, str, str]  # name, dtype, shape
Times = tuple[float, float]  # milliseconds: to a new array, and to one that is reused


def time_go(program: Path) -> dict[Case, Times]:
    flags = ["-test.run=^$", "-test.bench=Layout", "-test.cpu=1", f"-test.benchtime={CALLS}x"]
    output = subprocess.run([program, *flags], check=True, capture_output=True, text=True).stdout
    lines = re.findall(r"Layout/(\S+):(\w+)(\[\S+\])\s+\d+\s+(\S+) ns/op\s+(\S+) reused", output)
    return {(name, dtype, shape): (float(a) / 1e6, float(b) / 1e6) for name, dtype, shape, a, b in lines}


def time_numpy(name: str, dtype: str, shape: str) -> Times:
    x = np.ones(json.loads(shape), dtype)
    x = x.transpose(AXES[name]) if name in AXES else x[:: STEPS.get(name, 1)]

    def fresh() -> np.ndarray:
        if x.flags.c_contiguous:  # which ascontiguousarray would hand back as it is
            return x.astype(CASTS.get(name, dtype))
        return np.ascontiguousarray(x)

    dst = fresh()
    return median(fresh), median(lambda: np.copyto(dst, x))


def median(call: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(call, timer=time.process_time, repeat=CALLS, number=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tags", default="", help="Go build tags; purego times the portable loops")
    args = parser.parse_args()

    times: dict[Case, list[tuple[float, ...]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "tensor.test.exe")
        build = ["go", "test", "-c", f"-tags={args.tags}", "-o", str(program), "./internal/tensor"]
        subprocess.run(build, cwd=ROOT, check=True)
        for _ in range(args.rounds):
            for case, ours in time_go(program).items():
                times.setdefault(case, []).append(ours + time_numpy(*case))

    print(f"NumPy {np.__version__}. Times are in ms; a speed above 1x beats NumPy.\n")
    print("| Copy | Source | New | NumPy | Speed | Reused | NumPy | Speed |\n|---|---|" + "--:|" * 6)
    for (name, dtype, shape), rounds in times.items():
        best = [min(column) for column in zip(*rounds, strict=True)]
        cells = [f"{best[i]:.2f} | {best[i + 2]:.2f} | {best[i + 2] / best[i]:.1f}x" for i in (0, 1)]
        print(f"| {name} | {dtype} `{shape}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
