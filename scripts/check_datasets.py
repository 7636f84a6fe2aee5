#!/usr/bin/env python3
"""Give the datasets that `ortrun export` writes to the tools that are meant to read them.

    scripts/check_datasets.py IMAGES MODEL.onnx... [--ortrun PATH]

For each model, the images' records are exported in all three formats. pycocotools scores the model's COCO results
against the COCO file, Ultralytics validates on the YOLO folder, and Label Studio's SDK validates each task against the
labelling interface and turns its rectangles back into pixels. `ortrun eval` scores the records against both datasets.
For Ultralytics, a model that it did not export is replaced by an untrained one, so only the reading of the labels is checked.

Exits 1 if a tool loses, moves or refuses an object, or if the records reach a box mAP below 0.99 on their own export. YOLO's
labels for masks have no boxes, so there ortrun must instead get the figure that Ultralytics gets.
Needs `pip install pycocotools ultralytics onnx onnxruntime label-studio-sdk`.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from label_studio_sdk.converter.utils import convert_annotation_to_yolo_obb
from label_studio_sdk.label_interface import LabelInterface
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

LEAST_MAP = 0.99
COCO_PARTS = {"segment": "segm", "pose": "keypoints"}
CORNER_TOLERANCE = 0.01  # pixels


def corners(box: dict[str, float]) -> list[tuple[float, float]]:
    if "x3" in box:
        return [(box[f"x{i}"], box[f"y{i}"]) for i in (1, 2, 3, 4)]
    return [(box[x], box[y]) for x in ("x1", "x2") for y in ("y1", "y2")]


def distance_to_nearest(region: dict, boxes: list[dict[str, float]]) -> float:
    """Turn a rectangle back into pixels with Label Studio's SDK, and say how far its corners are from the nearest box's."""
    got = np.array(convert_annotation_to_yolo_obb(region | region["value"], normalize=False))
    want = np.array([corners(box) for box in boxes])
    distances = np.linalg.norm(want[:, :, None] - got, axis=-1)
    return float(distances.min(axis=2).max(axis=1).min())


class Export:
    def __init__(self, binary: str, model: Path, images: Path, work: Path) -> None:
        self.binary, self.model, self.images, self.work = binary, model, images, work
        self.records = work / "found.jsonl"
        self.ortrun("infer", "-m", model, images, "-o", self.records)
        records = [json.loads(line) for line in self.records.read_text().splitlines()]
        self.task = records[0]["task"]
        self.count = (len(records), sum(len(record["detections"]) for record in records))
        self.boxes = [[found["box"] for found in record["detections"]] for record in sorted(records, key=lambda record: record["source"])]
        self.failures: list[str] = []

    def ortrun(self, *args: str | Path) -> str:
        done = subprocess.run([self.binary, *args], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"ortrun {args[0]} gave {done.returncode}: {done.stderr}")
        return done.stdout

    def write(self, form: str, name: str, *more: str) -> Path:
        self.ortrun("export", self.records, "--to", form, "-o", self.work / name, "-m", self.model, *more)
        return self.work / name

    def expect(self, holds: bool, failure: str) -> None:
        if not holds:
            self.failures.append(failure)

    def score(self, annotations: Path, least: float = LEAST_MAP) -> str:
        value = json.loads(self.ortrun("eval", "--json", "--annotations", annotations, "--predictions", self.records))["map"]
        self.expect(value >= least, f"ortrun scores {value} on {annotations.name}")
        return f"{value:.3f}"

    def coco(self) -> list[str]:
        file = self.write("coco", "instances.json")
        truth = COCO(file)
        self.expect((len(truth.imgs), len(truth.anns)) == self.count, "pycocotools counts other images or objects")
        results = json.loads(self.ortrun("infer", "-m", self.model, self.images, "--format", "coco", "--coco-ids", file))
        values = []
        for part in filter(None, ["bbox", COCO_PARTS.get(self.task)]):
            run = COCOeval(truth, truth.loadRes(results), part)
            run.evaluate()
            run.accumulate()
            run.summarize()
            values.append(run.stats[0])
        self.expect(values[0] >= LEAST_MAP, f"pycocotools scores {values[0]}")
        return [self.score(file), ", ".join(f"{value:.3f}" for value in values)]

    def yolo(self) -> list[str]:
        # Its logger keeps the stdout that it finds on import.
        from ultralytics import YOLO

        config = self.write("yolo", "dataset", "--val", "1") / "data.yaml"
        own = any(entry.key == "task" for entry in onnx.load(self.model).metadata_props)
        peer = YOLO(self.model if own else f"yolo11n{'-obb' * (self.task == 'obb')}.yaml")
        size = {} if own else {"imgsz": 64}
        metrics = peer.val(data=config, plots=False, workers=0, batch=1, project=self.work, verbose=False, **size)
        self.expect(metrics.nt_per_class.sum() == self.count[1], f"Ultralytics counts {metrics.nt_per_class.sum()} objects")
        least = metrics.box.map - 0.01 if self.task == "segment" else LEAST_MAP
        return [self.score(config, least), f"{metrics.box.map:.3f}" if own else "labels read"]

    def label_studio(self) -> list[str]:
        tasks = json.loads(self.write("label-studio", "tasks.json").read_text())
        interface = LabelInterface((self.work / "tasks.label_config.xml").read_text())
        interface.validate()
        accepted = 0
        for task, boxes in zip(tasks, self.boxes, strict=True):
            rectangles = [region for region in task["predictions"][0]["result"] if region["type"] == "rectanglelabels"]
            farthest = max((distance_to_nearest(region, boxes) for region in rectangles), default=0)
            self.expect(farthest < CORNER_TOLERANCE, f"Label Studio puts a corner {farthest} px from its place")
            errors = interface.validate_prediction(task["predictions"][0], return_errors=True)
            self.failures += errors[:1]
            # The SDK 2.1.6 raises a TypeError in validate_task for any task that has predictions.
            accepted += interface.validate_task({"data": task["data"]}) and not errors
        self.expect(accepted == self.count[0], "Label Studio refuses a task")
        return [f"{accepted} of {len(tasks)}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--ortrun", default="ortrun")
    args = parser.parse_args()

    failures = []
    print("| model | task | objects | COCO: ortrun | pycocotools | YOLO: ortrun | Ultralytics | Label Studio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for model in args.models:
        with tempfile.TemporaryDirectory() as work, contextlib.redirect_stdout(sys.stderr):
            export = Export(args.ortrun, model, args.images, Path(work))
            cells = [model.stem, export.task, str(export.count[1]), *export.coco(), *export.yolo(), *export.label_studio()]
        print(f"| {' | '.join(cells)} |", flush=True)
        failures += [f"{model.stem}: {failure}" for failure in export.failures]
    print(*failures, sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
