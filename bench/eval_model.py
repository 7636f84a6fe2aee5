#!/usr/bin/env python3
"""Hold `ortrun eval -m` against Ultralytics' validation of the same file, scored by pycocotools.

    bench/eval_model.py MODEL.onnx instances.json IMAGES [--ortrun PATH]

The model has COCO's 80 classes, and the images COCO's names. Exits 1 if the two box mAPs are more
than 0.5 points apart. Needs `pip install ultralytics onnx onnxruntime pycocotools`.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def write_dataset(truth: COCO, images: Path, root: Path) -> Path:
    """Write the annotations in YOLO's format, which has no crowds."""
    categories = sorted(truth.getCatIds())
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    for image in truth.imgs.values():
        name, width, height = Path(image["file_name"]), image["width"], image["height"]
        (root / "images" / name).write_bytes((images / name).read_bytes())  # Ultralytics may repair it in place
        lines = []
        for a in truth.imgToAnns[image["id"]]:
            x, y, w, h = a["bbox"]
            if not a["iscrowd"]:
                lines.append(f"{categories.index(a['category_id'])} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n")
        (root / "labels" / name.with_suffix(".txt")).write_text("".join(lines))
    config = root / "data.yaml"
    config.write_text(json.dumps({"path": str(root), "train": "images", "val": "images", "names": [truth.cats[c]["name"] for c in categories]}))
    return config


def validate(model: Path, config: Path, truth: COCO) -> float:
    from ultralytics import YOLO  # its logger keeps the stdout that it finds on import

    metrics = YOLO(model, task="detect").val(data=config, save_json=True, plots=False, workers=0, project=config.parent, verbose=False)
    results = json.loads((metrics.save_dir / "predictions.json").read_text())
    categories = sorted(truth.getCatIds())
    for result in results:
        result["category_id"] = categories[result["category_id"] - 1]
    run = COCOeval(truth, truth.loadRes(results), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return float(run.stats[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "annotations", "images"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--ortrun", default="ortrun")
    args = parser.parse_args()

    command = [args.ortrun, "eval", "--json", "-m", args.model, "--annotations", args.annotations, args.images]
    ours = json.loads(subprocess.check_output(command))["map"]
    with tempfile.TemporaryDirectory() as root, contextlib.redirect_stdout(sys.stderr):
        truth = COCO(args.annotations)
        theirs = validate(args.model, write_dataset(truth, args.images, Path(root)), truth)
    print(f"mAP: ortrun {100 * ours:.2f}, Ultralytics {100 * theirs:.2f}, {100 * abs(ours - theirs):.2f} points apart")
    return int(abs(ours - theirs) > 0.005)


if __name__ == "__main__":
    sys.exit(main())
