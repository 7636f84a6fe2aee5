#!/usr/bin/env python3
"""Time whole runs of `ortrun run MODEL --fill 0.5` with and without the graph cache, for docs/runtime.md.

    python bench/graph_cache.py ORTRUN MODEL.onnx      # needs onnxruntime and numpy

The peer is a Python script that does the same. All use one thread and take turns, and each
figure is the best of its rounds. ortrun is given Python's library. The model's inputs must be fixed.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEER = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
feed = {i.name: numpy.full(i.shape, 0.5, "f") for i in session.get_inputs()}
print([(y.min(), y.max(), y.mean()) for y in session.run(None, feed)])
"""


def measure(command: list[str], env: dict[str, str]) -> tuple[float, float, float]:
    """Return milliseconds by the clock, milliseconds of CPU, and peak MiB."""
    start = time.perf_counter()
    child = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return 1e3 * (time.perf_counter() - start), 1e3 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ortrun")
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=11)
    args = parser.parse_args()
    spec = importlib.util.find_spec("onnxruntime")
    if spec is None or spec.origin is None:
        sys.exit("onnxruntime is not installed")
    library = next(Path(spec.origin).parent.glob("capi/libonnxruntime.*"))

    run = [args.ortrun, "run", args.model, "--fill=0.5", "--threads=1", f"--ort-lib={library}"]
    commands = {
        "Python": [sys.executable, "-c", PEER, args.model],
        "--no-cache": [*run, "--no-cache"],
        "filling the cache": run,
        "from the cache": run,
    }
    rounds: dict[str, list[tuple[float, float, float]]] = {name: [] for name in commands}
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as cache:
            env = os.environ | {"ORTRUN_CACHE": cache, "ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}
            for name, command in commands.items():
                rounds[name].append(measure(command, env))

    best = {name: [min(column) for column in zip(*figures, strict=True)] for name, figures in rounds.items()}
    print("| start | ms | CPU ms | peak MiB | Python's CPU time over this |\n|---|---|---|---|---|")
    for name, (wall, cpu, peak) in best.items():
        print(f"| {name} | {wall:.0f} | {cpu:.0f} | {peak:.0f} | {best['Python'][1] / cpu:.2f} |")


if __name__ == "__main__":
    main()
