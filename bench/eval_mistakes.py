#!/usr/bin/env python3
"""Plant mistakes in COCO annotations, and count how many `ortrun eval --mistakes` and cleanlab find.

    ortrun infer -m yolo11n.onnx images --conf 0.001 --format coco -o results.json
    bench/eval_mistakes.py instances.json results.json [--seeds 10] [--ortrun PATH]

Each seed spoils ten objects that the model is sure of, in ten images: it removes the label, changes the
class, moves the box, or repeats it. A mistake counts as found if one of the first 30 rows names its box.
cleanlab is measured in two ways. Its usual ranking is of images, so there a mistake counts if its image is
among the first 30. It also scores boxes, in three lists that have no common scale, so there a mistake
counts if it is among the first 30 of any list. By default cleanlab trusts only predictions above 0.95,
which a small model seldom reaches, so a lower threshold is tried too.

Exits 1 if ortrun finds fewer than eight for any seed. Needs `pip install cleanlab`.
"""

import argparse
import copy
import csv
import json
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from cleanlab.object_detection import rank

PLANTED, ROWS = 10, 30
SURE = 0.8  # both the confidence and the IoU of a prediction on an object that may be spoilt
KINDS = ["missing_label", "wrong_class", "misplaced_box", "duplicate"]
TRUSTED = [0.95, 0.7]  # cleanlab's high_probability_threshold

Json = dict[str, Any]
Box = list[float]  # x1, y1, x2, y2
Row = tuple[int, Box]  # an image's id, and a box in it


def corners(item: Json) -> Box:
    x, y, width, height = item["bbox"]
    return [x, y, x + width, y + height]


def iou(a: Box, b: Box) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared and shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def by_image(items: list[Json]) -> dict[int, list[Json]]:
    groups = defaultdict(list)
    for item in items:
        groups[item["image_id"]].append(item)
    return groups


def plant(truth: Json, found: dict[int, list[Json]], rng: random.Random) -> list[Row]:
    """Spoil the annotations in place, and return where."""

    def is_sure(a: Json) -> bool:
        same_class = (d for d in found[a["image_id"]] if d["category_id"] == a["category_id"])
        return not a["iscrowd"] and any(d["score"] >= SURE and iou(corners(d), corners(a)) >= SURE for d in same_class)

    annotations = truth["annotations"]
    candidates = list(by_image([a for a in annotations if is_sure(a)]).values())
    planted = []
    for i, objects in enumerate(rng.sample(candidates, PLANTED)):
        a = rng.choice(objects)
        match KINDS[i % len(KINDS)]:
            case "missing_label":
                annotations.remove(a)
            case "wrong_class":
                a["category_id"] = rng.choice([c["id"] for c in truth["categories"] if c["id"] != a["category_id"]])
            case "misplaced_box":
                axis = rng.randrange(2)
                a["bbox"][axis] += rng.choice([-1, 1]) * rng.uniform(0.3, 0.5) * a["bbox"][2 + axis]
            case "duplicate":
                annotations.append({**a, "id": 10**12 + i, "bbox": [v + rng.uniform(-2, 2) for v in a["bbox"]]})
        planted.append((a["image_id"], corners(a)))
    return planted


def ortrun_rows(ortrun: str, truth: Json, results: Path) -> list[Row]:
    ids = {image["file_name"]: image["id"] for image in truth["images"]}
    with tempfile.TemporaryDirectory() as folder:
        annotations = Path(folder, "instances.json")
        annotations.write_text(json.dumps(truth))
        command: list[str | Path] = [ortrun, "eval", "--annotations", annotations, "--predictions", results, "--mistakes", "-"]
        table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [(ids[row["image"]], [float(row[key]) for key in ("x1", "y1", "x2", "y2")]) for row in csv.DictReader(table.splitlines())]


def cleanlab_counts(truth: Json, found: dict[int, list[Json]], planted: list[Row]) -> dict[str, int]:
    classes = [c["id"] for c in truth["categories"]]
    ids = [image["id"] for image in truth["images"]]
    annotated = by_image([a for a in truth["annotations"] if not a["iscrowd"]])  # cleanlab knows no crowds
    labels = [
        {
            "bboxes": np.array([corners(a) for a in annotated[i]]).reshape(-1, 4),
            "labels": np.array([classes.index(a["category_id"]) for a in annotated[i]], dtype=int),
        }
        for i in ids
    ]
    predictions = [
        [np.array([[*corners(d), d["score"]] for d in found[i] if d["category_id"] == c]).reshape(-1, 5) for c in classes] for i in ids
    ]
    worst = {ids[i] for i in np.argsort(rank.get_label_quality_scores(labels, predictions, verbose=False), kind="stable")[:ROWS]}
    counts = {"cleanlab, images": sum(image in worst for image, _ in planted)}

    inputs = {"labels": labels, "predictions": predictions}
    annotated_boxes = [label["bboxes"] for label in labels]
    predicted_boxes = [np.concatenate(per_class)[:, :4] for per_class in predictions]

    def first_rows(scores: list[np.ndarray], boxes: list[np.ndarray]) -> list[Row]:
        scored = [
            (score, image, list(box))
            for image, image_scores, image_boxes in zip(ids, scores, boxes, strict=True)
            for score, box in zip(image_scores, image_boxes, strict=True)
            if not np.isnan(score)
        ]
        return [(image, box) for _, image, box in sorted(scored)[:ROWS]]

    badly_located = first_rows(rank.compute_badloc_box_scores(**inputs), annotated_boxes)
    for trusted in TRUSTED:
        overlooked = first_rows(rank.compute_overlooked_box_scores(**inputs, high_probability_threshold=trusted), predicted_boxes)
        swapped = first_rows(rank.compute_swap_box_scores(**inputs, high_probability_threshold=trusted), annotated_boxes)
        counts[f"cleanlab, boxes at {trusted}"] = count_found(planted, overlooked + badly_located + swapped)
    return counts


def count_found(planted: list[Row], rows: list[Row]) -> int:
    """A moved box may be named by its right place, which overlaps it by a third or more."""
    return sum(any(image == row_image and iou(box, row_box) >= 0.3 for row_image, row_box in rows) for image, box in planted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--ortrun", default="ortrun")
    args = parser.parse_args()
    clean = json.loads(args.annotations.read_text())
    # Neither tool looks at predictions below 0.1, and cleanlab is slow with them.
    found = by_image([d for d in json.loads(args.results.read_text()) if d["score"] >= 0.1])

    counts = defaultdict(list)
    for seed in range(args.seeds):
        truth = copy.deepcopy(clean)
        planted = plant(truth, found, random.Random(seed))
        counts["ortrun"].append(count_found(planted, ortrun_rows(args.ortrun, truth, args.results)[:ROWS]))
        for name, count in cleanlab_counts(truth, found, planted).items():
            counts[name].append(count)
    print(f"{'':26}mean  found of {PLANTED} in the first {ROWS}, for each seed")
    for name, values in counts.items():
        print(f"{name:26}{np.mean(values):4.1f}  {' '.join(map(str, values))}")
    return int(min(counts["ortrun"]) < 8)


if __name__ == "__main__":
    sys.exit(main())
