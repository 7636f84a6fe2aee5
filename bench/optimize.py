#!/usr/bin/env python3
"""What `ortrun optimize` gains in `ortrun infer` over a folder, and what it loses in mAP.

    bench/optimize.py [--data ../shared/data] [--ortrun PATH] [--rounds N] [--no-kernels] [--peers] [MODEL...]

Each model is made dynamic, and then also quantised on 32 of the photos. The three files take turns at
the whole folder, start-up included, and each counts its best round. mAP is given over all photos
and over those kept out of the calibration. Exits 1 if yolov8n misses a target.

--no-kernels times the files with ONNX Runtime's kernels alone, as another program would run them.
The targets for speed apply only then, because ortrun's own kernels also speed up the original.

--peers also gives each file to onnx.checker and, where it takes the original, to Ultralytics,
whose boxes must be ortrun's. That needs `pip install ultralytics onnx onnxruntime`.
"""

import argparse
import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MODELS = ["yolov8n", "yolo11n", "yolov5n_fp16", "yolox_nano"]
# For yolov8n: the least speed with --no-kernels, and the most mAP points lost.
TARGETS = {"dynamic": (1.25, 0.0), "int8": (2.8, 1.0)}


@dataclass
class Variant:
    name: str
    file: Path
    unseen: float  # mAP in points
    wall: float = math.inf
    cpu: float = math.inf


class Bench:
    def __init__(self, ortrun: str, data: Path, work: Path) -> None:
        self.binary, self.data, self.work = ortrun, data, work
        self.folder = data / "coco" / "images"
        self.photos = sorted(self.folder.iterdir())
        self.annotations = data / "coco" / "instances.json"

    def ortrun(self, *args: str | Path) -> str:
        done = subprocess.run([self.binary, *args], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"ortrun {args[0]} gave {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}")
        return done.stdout

    def variants(self, model: str) -> list[Variant]:
        original = self.data / "models" / f"{model}.onnx"
        dynamic, int8 = self.work / f"{model}_dynamic.onnx", self.work / f"{model}_int8.onnx"
        self.ortrun("optimize", original, "-o", dynamic)
        images: list[str | Path] = ["--calibrate", self.folder, "--annotations", self.annotations]
        results = json.loads(self.ortrun("optimize", original, "-o", int8, "--int8", "--json", *images))["results"]
        unseen = [100 * result["accuracy"] for result in results]
        return [Variant("original", original, unseen[0]), Variant("dynamic", dynamic, unseen[1]), Variant(results[-1]["name"], int8, unseen[-1])]

    def time(self, variant: Variant, flags: list[str]) -> None:
        start, before = time.perf_counter(), os.times()
        self.ortrun("infer", "-m", variant.file, *flags, self.folder)
        variant.wall = min(variant.wall, time.perf_counter() - start)
        variant.cpu = min(variant.cpu, sum(os.times()[2:4]) - sum(before[2:4]))

    def accuracy(self, variant: Variant) -> float:
        report = self.ortrun("eval", "--json", "-m", variant.file, "--annotations", self.annotations, self.folder)
        return 100 * float(json.loads(report)["map"])

    def hold_against_peers(self, variant: Variant) -> str:
        import onnx

        model = onnx.load(variant.file)
        onnx.checker.check_model(model, full_check=True)
        if not any(entry.key == "task" for entry in model.metadata_props):
            return "checker"
        photos, theirs = self.photos[:4], self.work / "ultralytics.jsonl"
        with contextlib.redirect_stdout(sys.stderr):
            # Its logger keeps the stdout that it finds on import.
            from ultralytics import YOLO

            peer, records = YOLO(variant.file), []
            for photo in photos:
                found = peer(photo, verbose=False)[0]
                height, width = found.orig_shape
                records.append({"schema": 1, "source": str(photo), "width": width, "height": height, "detections": found.summary()})
        theirs.write_text("".join(json.dumps(record) + "\n" for record in records))
        ours = self.work / "ortrun.jsonl"
        ours.write_text(self.ortrun("infer", "-m", variant.file, *photos))
        self.ortrun("diff", theirs, ours)
        return "checker, Ultralytics"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    parser.add_argument("--ortrun", default="ortrun")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-kernels", action="store_true")
    parser.add_argument("--peers", action="store_true")
    args = parser.parse_args()

    missed = False
    print("| model | file | seconds | speed | by CPU time | mAP | mAP, unseen |" + " taken by |" * args.peers)
    print("|---|---|--:|--:|--:|--:|--:|" + "---|" * args.peers)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args.ortrun, args.data, Path(work))
        for model in args.models:
            variants = bench.variants(model)
            for variant in variants * args.rounds:
                bench.time(variant, ["--no-kernels"] * args.no_kernels)
            scores = [bench.accuracy(variant) for variant in variants]
            for variant, every in zip(variants, scores, strict=True):
                speed, by_cpu = variants[0].wall / variant.wall, variants[0].cpu / variant.cpu
                peers = f" {bench.hold_against_peers(variant)} |" if args.peers else ""
                print(f"| {model} | {variant.name} | {variant.wall:.1f} | {speed:.2f}x | {by_cpu:.2f}x | {every:.2f} | {variant.unseen:.2f} |{peers}", flush=True)
                if model == "yolov8n" and variant is not variants[0]:
                    least, most_lost = TARGETS[variant.name.split()[-1]]
                    if (args.no_kernels and speed < least) or scores[0] - every > most_lost:
                        print(f"{variant.name} misses {least}x with at most {most_lost} points lost", file=sys.stderr)
                        missed = True
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
