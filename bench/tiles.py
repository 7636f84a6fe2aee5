#!/usr/bin/env python3
"""Count the labelled objects found in a large mosaic by a plain run, by --tile, and by the sahi package.

    bench/tiles.py ORTRUN MODEL.onnx instances.json PHOTOS

An object is found where a detection of its class overlaps it by an IoU of 0.5.
Needs: ultralytics, onnxruntime, pycocotools, sahi.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1")

import torch
from PIL import Image
from pycocotools.coco import COCO
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from torchvision.ops import box_iou

COLUMNS, ROWS, CELL = 6, 5, 640
Objects = list[tuple[str, list[float]]]


def mosaic(truth: COCO, photos: Path, path: Path) -> Objects:
    canvas, objects = Image.new("RGB", (COLUMNS * CELL, ROWS * CELL), "grey"), []
    for i, image in enumerate(sorted(truth.imgs.values(), key=lambda image: image["id"])[: COLUMNS * ROWS]):
        left, top = i % COLUMNS * CELL, i // COLUMNS * CELL
        canvas.paste(Image.open(photos / image["file_name"]), (left, top))
        for a in truth.imgToAnns[image["id"]]:
            x, y, w, h = a["bbox"]
            if not a["iscrowd"]:
                objects.append((truth.cats[a["category_id"]]["name"], [left + x, top + y, left + x + w, top + y + h]))
    canvas.save(path)
    return objects


def matched(labelled: Objects, found: Objects) -> int:
    left = list(labelled)
    for name, box in found:
        overlaps = [box_iou(torch.tensor([box]), torch.tensor([b])).item() if n == name else 0 for n, b in left]
        if overlaps and max(overlaps) >= 0.5:
            del left[overlaps.index(max(overlaps))]
    return len(labelled) - len(left)


def main(work: Path) -> None:
    ortrun, model, annotations, photos = sys.argv[1:]
    picture = work / "mosaic.png"
    labelled = mosaic(COCO(annotations), Path(photos), picture)
    peer = AutoDetectionModel.from_pretrained("ultralytics", model_path=model, confidence_threshold=0.25)

    def ours(*flags: str) -> Objects:
        record = json.loads(subprocess.check_output([ortrun, "infer", "-m", model, picture, *flags]))
        return [(d["name"], list(d["box"].values())) for d in record["detections"]]

    def sahi() -> Objects:
        result = get_sliced_prediction(str(picture), peer, 640, 640, 0.2, 0.2, verbose=0)
        best_first = sorted(result.object_prediction_list, key=lambda p: -p.score.value)
        return [(p.category.name, list(map(float, p.bbox.to_xyxy()))) for p in best_first]

    for name, run in {"plain": ours, "--tile 640": lambda: ours("--tile", "640"), "sahi": sahi}.items():
        start = time.perf_counter()
        found = run()
        took = time.perf_counter() - start
        print(f"{name:11} {matched(labelled, found)} of {len(labelled)} objects, in {len(found)} detections, {took:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
