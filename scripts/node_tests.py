"""Hold `ortrun run --test-data` against Python's onnxruntime on ONNX's operator tests.

    python scripts/node_tests.py ORTRUN NODE_DIR

NODE_DIR is onnx/backend/test/data/node, which the onnx wheel 1.20.1 ships. ortrun is given the
library of the onnxruntime that is imported here. Exits with 1 if it fails a test that Python passes.
"""

import argparse
import collections
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

RTOL, ATOL = 1e-3, 1e-7  # those of ONNX's own test runner


def read(path: Path, declared: onnx.TypeProto) -> Any:
    data = path.read_bytes()
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def same(got: Any, want: Any) -> bool:
    if want is None or got is None:
        return want is got
    if isinstance(want, list):
        return len(got) == len(want) and all(map(same, got, want))
    if got.dtype != want.dtype or got.shape != want.shape:
        return False
    if want.dtype == object:
        return bool((got == want).all())
    return bool(np.allclose(got, want, rtol=RTOL, atol=ATOL, equal_nan=True))


def python_passes(case: Path) -> bool:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = onnx.load(case / "model.onnx").graph
    try:
        session = onnxruntime.InferenceSession(case / "model.onnx", options)
        for data in case.glob("test_data_set_*"):
            feed = {v.name: read(data / f"input_{i}.pb", v.type) for i, v in enumerate(graph.input)}
            want = [read(data / f"output_{i}.pb", v.type) for i, v in enumerate(graph.output)]
            if not same(session.run(None, feed), want):
                return False
    except Exception:  # noqa: BLE001 - onnxruntime's errors share no other base
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ortrun")
    parser.add_argument("node_dir", type=Path)
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    capi = Path(onnxruntime.__file__).parent / "capi"
    library = next(p for p in capi.iterdir() if p.name.startswith(("libonnxruntime.", "onnxruntime.dll")))

    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"ORTRUN_ORT_LIB": str(library), "ORTRUN_CACHE": cache}
        for case in sorted(args.node_dir.glob("test_*")):
            command = [args.ortrun, "run", case / "model.onnx", "--test-data", case, "--threads=1"]
            command += [f"--rtol={RTOL}", f"--atol={ATOL}"]
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
            if done.returncode not in (0, 1, 4):
                outcome = "crashed"
            elif python_passes(case):
                outcome = "only Python" if done.returncode else "both"
            else:
                outcome = "neither" if done.returncode else "only ortrun"
            counts[outcome] += 1
            if outcome != "both":
                print(f"{outcome}: {case.name}: {done.stderr.partition(chr(10))[0]}", file=sys.stderr)
    print(json.dumps({"onnxruntime": onnxruntime.__version__, "tests": counts.total(), **counts}))
    return 1 if counts["only Python"] or counts["crashed"] else 0


if __name__ == "__main__":
    sys.exit(main())
