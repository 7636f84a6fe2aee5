#!/usr/bin/env python3
"""Time `ortrun eval --predictions` beside pycocotools and faster-coco-eval, as whole processes.

    bench/eval_speed.py [--ortrun PATH] [--no-peers]

The input is seeded and shaped like COCO's validation set: 5,000 images, 80 classes, about 7 objects
with polygons and 100 detections an image. ortrun also compares the detections with a baseline, which
includes the bootstrap, and then gets ten times as much. Exits 1 if any of the twelve figures differs
from pycocotools', or if the comparison takes more than ten times as long as one run. Needs
`pip install pycocotools faster-coco-eval`, unless --no-peers is given.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

IMAGES, DETECTIONS, CLASSES = 5000, 100, 80

PEER = """
import contextlib, json, sys
{imports}
with contextlib.redirect_stdout(sys.stderr):
    truth = COCO(sys.argv[1])
    run = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
print(json.dumps(dict(enumerate(map(float, run.stats)))))
"""
PEERS = {
    "pycocotools": "from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval",
    "faster-coco-eval": "from faster_coco_eval import COCO, COCOeval_faster as COCOeval",
}


@dataclass
class Run:
    wall: float
    cpu: float
    mib: float
    figures: list[float]


def random_object(rng: random.Random) -> tuple[int, list[float]]:
    width, height = (math.exp(rng.uniform(2.3, 5.7)) for _ in range(2))
    category = 1 if rng.random() < 0.3 else rng.randint(2, CLASSES)
    return category, [rng.uniform(0, 640 - width), rng.uniform(0, 480 - height), width, height]


def annotation(rng: random.Random, category: int, box: list[float]) -> dict[str, Any]:
    x, y, w, h = box = [round(v, 2) for v in box]
    ellipse = [round(v, 2) for i in range(24) for v in (x + w / 2 * (1 + math.cos(i / 3.82)), y + h / 2 * (1 + math.sin(i / 3.82)))]
    return {"category_id": category, "bbox": box, "area": w * h * 0.785, "iscrowd": int(rng.random() < 0.01), "segmentation": [ellipse]}


def detection(rng: random.Random, objects: list[tuple[int, list[float]]]) -> dict[str, Any]:
    category, box = random_object(rng)
    score = rng.random() ** 6 * 0.6
    if objects and rng.random() < 0.3:
        error = rng.uniform(0.02, 0.6)
        category, near = rng.choice(objects)
        box = [abs(v + rng.gauss(0, error * near[2 + i % 2] / 2)) for i, v in enumerate(near)]
        score = rng.random() * 0.02 / error
    return {"category_id": category, "bbox": [round(v, 3) for v in box], "score": round(score, 5)}


def as_record(detections: list[dict[str, Any]]) -> dict[str, Any]:
    found = []
    for d in detections:
        x, y, w, h = d["bbox"]
        box = {"x1": x, "y1": y, "x2": round(x + w, 3), "y2": round(y + h, 3)}
        found.append({"name": f"class {d['category_id']}", "class": d["category_id"] - 1, "confidence": d["score"], "box": box})
    return {"source": "@.jpg", "width": 640, "height": 480, "detections": found}


def generate(folder: Path, copies: int) -> None:
    """Write the files an image at a time: a child's peak memory starts from this process's."""
    rng, count = random.Random(1), 0
    folder.mkdir()
    with (folder / "truth.json").open("w") as truth, (folder / "results.json").open("w") as results, (folder / "records.jsonl").open("w") as records:
        images = ",".join(f'{{"id":{i},"file_name":"{i}.jpg","width":640,"height":480}}' for i in range(IMAGES * copies))
        categories = json.dumps([{"id": i, "name": f"class {i}"} for i in range(1, CLASSES + 1)])
        truth.write(f'{{"images":[{images}],"categories":{categories},"annotations":[')
        for image in range(IMAGES):
            objects = [random_object(rng) for _ in range(int(rng.expovariate(1 / 7.8)))]
            annotations = [json.dumps(annotation(rng, *o))[1:] for o in objects]
            detections = [detection(rng, objects) for _ in range(DETECTIONS)]
            listed = json.dumps([{"image_id": "@", **d} for d in detections])[1:-1]
            record = json.dumps(as_record(detections))
            for number in range(image * copies, (image + 1) * copies):
                for rest in annotations:
                    count += 1
                    truth.write(f'{"," if count > 1 else ""}{{"id":{count},"image_id":{number},{rest}')
                results.write(("," if number else "[") + listed.replace('"@"', str(number)))
                if copies == 1:
                    records.write(record.replace("@", str(number)) + "\n")
        truth.write("]}")
        results.write("]")


def measure(command: list[str | Path], repeats: int) -> Run:
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            output = child.stdout.read() if child.stdout else b""
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"failed: {command}")
        mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        runs.append(Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, mib, list(json.loads(output).values())[:12]))
    return min(runs, key=lambda run: run.wall)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ortrun", default="ortrun")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()

    def ours(folder: Path, predictions: str, repeats: int, *more: str | Path) -> Run:
        return measure([args.ortrun, "eval", "--json", "--annotations", folder / "truth.json", "--predictions", folder / predictions, *more], repeats)

    with tempfile.TemporaryDirectory() as temporary:
        once, tenfold = Path(temporary, "once"), Path(temporary, "tenfold")
        generate(once, 1)
        generate(tenfold, 10)
        runs = {"ortrun": ours(once, "results.json", 3), "ortrun, JSON Lines": ours(once, "records.jsonl", 1)}
        runs["ortrun --baseline"] = ours(once, "results.json", 3, "--baseline", once / "results.json")
        for name, imports in ({} if args.no_peers else PEERS).items():
            runs[name] = measure([sys.executable, "-c", PEER.format(imports=imports), once / "truth.json", once / "results.json"], 1)
        large = ours(tenfold, "results.json", 1)

    base = runs["ortrun"]
    print(f"{'':22}{'wall s':>8}{'CPU s':>8}{'MiB':>7}   times ortrun's wall, CPU and memory")
    for name, run in [*runs.items(), ("ortrun, 10x the input", large)]:
        print(f"{name:22}{run.wall:8.2f}{run.cpu:8.2f}{run.mib:7.0f}{run.wall / base.wall:8.1f}{run.cpu / base.cpu:8.1f}{run.mib / base.mib:8.1f}")
    too_slow = runs["ortrun --baseline"].cpu > 10 * base.cpu
    if args.no_peers:
        return int(too_slow)
    gap = max(abs(a - b) for a, b in zip(base.figures, runs["pycocotools"].figures, strict=True))
    print(f"mAP {base.figures[0]:.6f}; the twelve figures are within {gap:.1e} of pycocotools'")
    return int(too_slow or gap > 1e-9)


if __name__ == "__main__":
    sys.exit(main())
