#!/usr/bin/env python3
"""Write pycocotools.json: what pycocotools gives for the random cases of pycocotools_test.go.

Needs Go, and `pip install pycocotools` (the table is from 2.0.11).
"""

import contextlib
import io
import json
import subprocess
import tempfile
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

HERE = Path(__file__).resolve().parent
IOU_TYPES = {"boxes": "bbox", "masks": "segm", "keypoints": "keypoints"}


def answer(case: Path) -> dict[str, list[float]]:
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(case / "annotations.json"))
        run = COCOeval(truth, truth.loadRes(str(case / "results.json")), IOU_TYPES[case.name.split("-")[0]])
        run.evaluate()
        run.accumulate()
        run.summarize()
    by_class = run.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    return {
        "figures": [round(float(value), 10) for value in run.stats],
        "classes": [round(float(value), 10) for value in by_class if value > -1],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as cases:
        subprocess.run(["go", "test", "-run", "TestEqualsPycocotools$", "-cases", cases], cwd=HERE.parent, check=True)
        lines = [f'"{case.name}":{json.dumps(answer(case), separators=(",", ":"))}' for case in sorted(Path(cases).iterdir())]
    (HERE / "pycocotools.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
