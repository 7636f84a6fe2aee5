#!/usr/bin/env python3
"""Time internal/tensor's copies beside NumPy's, for the table in docs/tensors.md.

    python bench/tensors.py      # needs go and numpy

Both sides run on one thread and allocate their result. They take turns, and each
figure is the best of the rounds.
"""

import argparse
import json
import re
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BATCH_SECONDS = 0.03

# By the names in BenchmarkLayout, which also chooses the dtypes and shapes.
PEERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "copy": lambda x: x.copy(),
    "to-nhwc": lambda x: np.ascontiguousarray(x.transpose(0, 2, 3, 1)),
    "to-nchw": lambda x: np.ascontiguousarray(x.transpose(0, 3, 1, 2)),
    "transpose": lambda x: np.ascontiguousarray(x.T),
    "step-1": lambda x: x[::1].copy(),
    "step-2": lambda x: np.ascontiguousarray(x[::2]),
    "step-16": lambda x: np.ascontiguousarray(x[::16]),
    "to-float32": lambda x: x.astype(np.float32),
}

Case = tuple[str, str, str]  # name, dtype, shape


def time_go(program: Path) -> dict[Case, float]:
    flags = ["-test.run=^$", "-test.bench=Layout", "-test.cpu=1", f"-test.benchtime={BATCH_SECONDS}s"]
    output = subprocess.run([program, *flags], check=True, capture_output=True, text=True).stdout
    lines = re.findall(r"Layout/(\S+):(\w+)(\[\S+\])\s+\d+\s+([\d.]+) ns/op", output)
    return {(name, dtype, shape): float(ns) / 1e9 for name, dtype, shape, ns in lines}


def time_numpy(name: str, dtype: str, shape: str) -> float:
    timer = timeit.Timer(partial(PEERS[name], np.ones(json.loads(shape), dtype)))
    number = int(BATCH_SECONDS / timer.timeit(1)) + 1
    return timer.timeit(number) / number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--tags", default="", help="Go build tags; purego times the portable loops")
    args = parser.parse_args()

    times: dict[Case, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "tensor.test.exe")
        build = ["go", "test", "-c", f"-tags={args.tags}", "-o", str(program), "./internal/tensor"]
        subprocess.run(build, cwd=ROOT, check=True)
        for _ in range(args.rounds):
            for case, seconds in time_go(program).items():
                times.setdefault(case, []).append((seconds, time_numpy(*case)))

    print(f"| Copy | Source | ortrun, ms | NumPy {np.__version__}, ms | NumPy / ortrun |\n|---|---|--:|--:|--:|")
    for (name, dtype, shape), rounds in times.items():
        ours, theirs = (min(side) for side in zip(*rounds, strict=True))
        print(f"| {name} | {dtype} `{shape}` | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
