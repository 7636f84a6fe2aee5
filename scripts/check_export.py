#!/usr/bin/env python3
"""Check that the tools which read exported datasets accept ortrun's.

    check_export.py ORTRUN PHOTOS MODEL.onnx...

For each model, which must be an export of Ultralytics, this runs infer on the
photos and exports the records in all three formats. Then pycocotools scores the
records against the COCO file, Ultralytics validates the model on the YOLO folder,
and Label Studio's SDK validates the tasks and turns them back into pixels.

It needs pycocotools, ultralytics, onnxruntime and label-studio-sdk.
"""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from label_studio_sdk.converter.utils import convert_annotation_to_yolo_obb
from label_studio_sdk.label_interface import LabelInterface
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from ultralytics import YOLO

Record = dict[str, Any]
SHAPES = {"segment": ["bbox", "segm"], "pose": ["bbox", "keypoints"]}


def check_coco(annotations: Path, results: Path, task: str) -> str:
    """Score the results of --format coco, whose masks are the exact ones."""
    scores = {}
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(annotations))
        ids = {Path(image["file_name"]).name: image["id"] for image in truth.dataset["images"]}
        found = [r | {"image_id": ids[Path(r["file_name"]).name]} for r in json.loads(results.read_text())]
        for shape in SHAPES.get(task, ["bbox"]):
            scoring = COCOeval(truth, truth.loadRes(found), shape)
            scoring.evaluate()
            scoring.accumulate()
            scoring.summarize()
            scores[shape] = scoring.stats[0]
    assert scores["bbox"] >= 0.99, scores
    return ", ".join(f"{shape} mAP {score:.3f}" for shape, score in scores.items())


def check_yolo(folder: Path, model: str, task: str) -> str:
    """Validate the model on its own labels, and see that no image or label is dropped."""
    metrics = YOLO(model, task=task).val(data=str(folder / "data.yaml"), conf=0.25, plots=False, verbose=False, project=str(folder / "runs"))
    cache = np.load(folder / "labels" / "val.cache", allow_pickle=True).item()
    _, missing, _, corrupt, images = cache["results"]
    written = sum(len(file.read_text().splitlines()) for file in (folder / "labels" / "val").rglob("*.txt"))
    read = sum(len(label["cls"]) for label in cache["labels"])
    assert (missing, corrupt, read) == (0, 0, written), cache["msgs"]
    scores = ", ".join(f"{key.removeprefix('metrics/')} {value:.3f}" for key, value in metrics.results_dict.items() if "mAP50-95" in key)
    return f"{images} images, {read} objects, {scores}"


def corners(box: dict[str, float]) -> list[tuple[float, float]]:
    if "x3" in box:
        return [(box[f"x{i}"], box[f"y{i}"]) for i in (1, 2, 3, 4)]
    return [(box[x], box[y]) for x in ("x1", "x2") for y in ("y1", "y2")]


def check_label_studio(file: Path, records: list[Record]) -> str:
    """Validate every task, and hold the SDK's corners of each rectangle against the record's."""
    interface = LabelInterface(file.with_suffix(".label_config.xml").read_text())
    interface.validate()
    tasks = json.loads(file.read_text())
    assert len(tasks) == len(records)
    regions, farthest = 0, 0.0
    for task, record in zip(tasks, records, strict=True):
        (prediction,) = task["predictions"]
        assert interface.validate_task(task)
        assert interface.validate_prediction(prediction), interface.validate_prediction(prediction, return_errors=True)
        regions += len(prediction["result"])
        boxes = np.array([corners(d["box"]) for d in record["detections"]])
        for region in prediction["result"]:
            if region["type"] == "rectanglelabels":
                got = np.array(convert_annotation_to_yolo_obb(region | region["value"], normalize=False))
                distances = np.linalg.norm(boxes[:, :, None] - got, axis=-1)
                farthest = max(farthest, distances.min(axis=2).max(axis=1).min())
    assert farthest < 0.01, farthest
    return f"{len(tasks)} tasks, {regions} regions, corners within {farthest:.4f} px"


def check(ortrun: str, photos: str, model: str, work: Path) -> None:
    def run(*args: str | Path) -> bytes:
        return subprocess.run([ortrun, *args], check=True, stdout=subprocess.PIPE).stdout

    found = work / "found.jsonl"
    run("infer", "-m", model, photos, "-o", found)
    run("infer", "-m", model, photos, "--format", "coco", "-o", work / "results.json")
    records = sorted((json.loads(line) for line in found.read_text().splitlines()), key=lambda r: r["source"])
    task = records[0]["task"]
    for to, output in ("coco", "coco.json"), ("yolo", "yolo"), ("label-studio", "tasks.json"):
        run("export", found, "--to", to, "-o", work / output, "-m", model)
    print(f"{Path(model).name}: pycocotools: {check_coco(work / 'coco.json', work / 'results.json', task)}")
    print(f"{Path(model).name}: Label Studio: {check_label_studio(work / 'tasks.json', records)}")
    print(f"{Path(model).name}: Ultralytics: {check_yolo(work / 'yolo', model, task)}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    for path in sys.argv[3:]:
        with tempfile.TemporaryDirectory() as scratch:
            check(sys.argv[1], sys.argv[2], path, Path(scratch))
