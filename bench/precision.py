#!/usr/bin/env python3
"""Time `ortrun infer` in each precision, beside --no-kernels and OpenVINO, for docs/performance.md.

    bench/precision.py PHOTOS MODEL.onnx:HEIGHTxWIDTH... [--count N] [--before OLD_ORTRUN] [--avx2]

The size is the one that OpenVINO gets. Whole processes take turns, after a run that fills every cache, and
each counts its best round. Needs GNU time, openvino and opencv-python.
"""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

from speed import Command, folder_of, measure, path

PEER = "OpenVINO"


def contenders(args: argparse.Namespace, model: Path, size: str, photos: list[Path]) -> dict[str, Command]:
    infer = ["infer", "-m", model, *photos]
    peer = [sys.executable, Path(__file__).resolve().with_name("openvino_any.py"), model, size, *photos]
    tools: dict[str, Command] = {
        PEER: [*peer, "--precision", "f32"] if args.avx2 else peer,
        "default": [args.ortrun, *infer],
        "int8": [args.ortrun, *infer, "--precision", "int8"],
    }
    if not args.avx2:  # ONNX Runtime's kernels cannot be held to AVX2
        tools["--no-kernels"] = [args.ortrun, *infer, "--no-kernels"]
    if args.before:
        tools["--before"] = [args.before, *infer]
    return tools


def compare(args: argparse.Namespace, model: Path, size: str, photos: list[Path], work: Path) -> dict[str, float]:
    """Return each tool's best time in seconds."""
    for command in contenders(args, model, size, photos[:1]).values():
        measure(command, work, work)
    tools = contenders(args, model, size, photos)
    best = dict.fromkeys(tools, float("inf"))
    for _ in range(args.rounds):
        for tool in random.sample(list(tools), len(tools)):
            seconds, _ = measure(tools[tool], work, work)
            best[tool] = min(best[tool], seconds)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--ortrun", type=path, default="ortrun")
    parser.add_argument("--before", type=path, help="also time this other build of ortrun")
    parser.add_argument("--count", type=int, default=128, help="how many photos a process gets")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="hold ortrun and OpenVINO to AVX2, and OpenVINO to float32")
    args = parser.parse_args()
    if args.avx2:
        os.environ.update(ORTRUN_KERNELS="avx2", ONEDNN_MAX_CPU_ISA="AVX2")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        chosen = (sorted(args.photos.glob("*.jpg")) * args.count)[: args.count]
        photos = sorted(folder_of(work / "photos", chosen).iterdir())
        for named in args.models:
            model, _, size = named.rpartition(":")
            best = compare(args, Path(model).resolve(), size, photos, work)
            cells = [f"{tool} {seconds:.2f} s ({best[PEER] / seconds:.2f}x)" for tool, seconds in best.items()]
            print(f"| {model} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
