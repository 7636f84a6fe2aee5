#!/usr/bin/env python3
"""Measure the time and memory of ortrun on large results, at one and at ten times the size.

    bench/scaling.py ORTRUN SEGMENTER.onnx PHOTO.jpg [CASE...]

PHOTO is enlarged to 12 MP for the cases with masks. The cases are masks, slow-reader, line,
detections, classes and tags, and the default is all of them. Times are processor seconds, which
other work on the machine changes less than it does the clock's. It runs on Linux.
Needs: numpy, onnx, pillow.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

ORTRUN, SEGMENTER, PHOTO = (os.path.abspath(path) for path in sys.argv[1:4])


def masks(photos: int) -> list[str]:
    Image.open(PHOTO).resize((4000, 3000), Image.Resampling.BICUBIC).save("large.jpg", quality=90)
    return ["infer", "-m", SEGMENTER, "--conf", "0.001", *["large.jpg"] * photos]


def boxes(count: int, side: int) -> np.ndarray:
    """Return x1, y1, x2, y2, confidence and class of small objects that are scattered over a square."""
    random = np.random.default_rng(1)
    corners = random.uniform(0, side - 30, (count, 2))
    rows = [corners, corners + random.uniform(10, 30, (count, 2)), random.uniform(0.3, 1, count), np.zeros(count)]
    return np.column_stack(rows).round(3)


def diff_with_itself(record: dict) -> list[str]:
    Path("results.jsonl").write_text(json.dumps({"schema": 1, "source": "a.jpg", "width": 8000, "height": 8000, **record}) + "\n")
    return ["diff", "results.jsonl", "results.jsonl"]


def line(megabytes: int) -> list[str]:
    """Make one record long with a key that is not used, so that only the reading is timed."""
    return diff_with_itself({"detections": [], "note": "x" * (megabytes << 20)})


def detections(count: int) -> list[str]:
    keys = "x1", "y1", "x2", "y2"
    found = [{"name": "a", "class": 0, "confidence": row[4], "box": dict(zip(keys, row[:4], strict=True))} for row in boxes(count, 8000).tolist()]
    return diff_with_itself({"detections": found})


def classes(count: int) -> list[str]:
    return diff_with_itself({"classes": [{"name": f"c{i}", "class": i, "confidence": 0.5} for i in range(count)]})


def tags(count: int) -> list[str]:
    """Draw the answers of a model that always finds the same objects."""
    side = 2048
    rows = onnx.numpy_helper.from_array(boxes(count, side)[None].astype(np.float32), "rows")
    images = onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, side, side])
    output = onnx.helper.make_tensor_value_info("output0", onnx.TensorProto.FLOAT, [1, count, 6])
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["rows"], ["output0"])], "tags", [images], [output], [rows])
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    onnx.helper.set_model_props(model, {"end2end": "True", "names": "{0: 'object'}"})
    onnx.save(model, "tags.onnx")
    Image.new("RGB", (side, side), "grey").save("grey.jpg")
    return ["infer", "-m", "tags.onnx", "--no-cache", "--max-det", str(count), "--save", "drawn", "grey.jpg"]


# How to make each case's arguments, its first size, and what that counts.
CASES: dict[str, tuple[Callable[[int], list[str]], int, str]] = {
    "masks": (masks, 16, "photos"),
    "slow-reader": (masks, 16, "photos"),
    "line": (line, 4, "MB"),
    "detections": (detections, 5_000, "detections"),
    "classes": (classes, 20_000, "classes"),
    "tags": (tags, 2_000, "tags"),
}


def wait_until_blocked(pid: int) -> None:
    """Return once a process has used no processor time for three seconds."""
    ticks, before = "", None
    while ticks != before:
        time.sleep(3)
        before, ticks = ticks, " ".join(Path(f"/proc/{pid}/stat").read_text().split()[13:15])


def measure(args: list[str], slow_reader: bool) -> tuple[float, float]:
    """Return the processor seconds and the peak memory in MB."""
    # A child's peak starts from its parent's, so GNU time stands between.
    timed = ["/usr/bin/time", "-o", "usage.txt", "-f", "%U %S %M", ORTRUN, *args]
    with subprocess.Popen(timed, stdout=subprocess.PIPE) as job:
        assert job.stdout
        if slow_reader:
            job.stdout.read(1)
            wait_until_blocked(int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text()))
        while job.stdout.read(1 << 20):
            pass
    assert job.returncode == 0, args[:6]
    user, system, kibibytes = map(float, Path("usage.txt").read_text().split())
    return user + system, kibibytes * 1024 / 1e6


def main() -> None:
    print("| case | size | seconds | peak MB | ten times the size: seconds | peak MB |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[4:] or CASES:
            arguments, size, unit = CASES[name]
            figures = [measure(arguments(times * size), name == "slow-reader") for times in (1, 10)]
            cells = " | ".join(f"{seconds:.2f} | {megabytes:.0f}" for seconds, megabytes in figures)
            print(f"| {name} | {size:,} {unit} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
