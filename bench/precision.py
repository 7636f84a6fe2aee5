#!/usr/bin/env python3
"""Time `ortrun infer` in each precision, beside --no-kernels and OpenVINO, for docs/performance.md.

    bench/precision.py PHOTOS MODEL.onnx:HEIGHTxWIDTH... [--count N] [--before OLD_ORTRUN] [--cpu-time]

The size is the one that OpenVINO gets. Whole processes take turns, after a run that fills every cache, and
each counts its best round. Needs GNU time, openvino and opencv-python.
"""

import argparse
import random
import resource
import sys
import tempfile
from pathlib import Path

from speed import Command, folder_of, measure, path

PEER = "OpenVINO"


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def contenders(args: argparse.Namespace, model: Path, size: str, photos: list[Path]) -> dict[str, Command]:
    infer = ["infer", "-m", model, *photos]
    tools: dict[str, Command] = {
        PEER: [sys.executable, Path(__file__).resolve().with_name("openvino_any.py"), model, size, *photos],
        "--no-kernels": [args.ortrun, *infer, "--no-kernels"],
        "default": [args.ortrun, *infer],
        "int8": [args.ortrun, *infer, "--precision", "int8"],
    }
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
            start = cpu_seconds()
            seconds, _ = measure(tools[tool], work, work)
            best[tool] = min(best[tool], cpu_seconds() - start if args.cpu_time else seconds)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--ortrun", type=path, default="ortrun")
    parser.add_argument("--before", type=path, help="also time this other build of ortrun")
    parser.add_argument("--count", type=int, default=128, help="how many photos a process gets")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, for a machine that is busy with other work")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        chosen = (sorted(args.photos.glob("*.jpg")) * args.count)[: args.count]
        photos = sorted(folder_of(work / "photos", chosen).iterdir())
        for named in args.models:
            model, _, size = named.rpartition(":")
            best = compare(args, Path(model).resolve(), size, photos, work)
            cells = [f"{tool} {seconds:.1f} s ({best[PEER] / seconds:.2f}x)" for tool, seconds in best.items()]
            print(f"| {model} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
