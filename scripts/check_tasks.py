#!/usr/bin/env python3
"""Compare ortrun with Python on the tasks that have no boxes, and on OCR.

    check_tasks.py compare ORTRUN DATA   on all the photos in DATA/coco/images
    check_tasks.py exports ORTRUN DIR    on DINOv2 and Ultralytics' exports, which it writes to DIR
    check_tasks.py record DATA           rewrites the references of the Go tests

DATA is the shared data folder. This needs onnxruntime, opencv-python and
rapidocr-onnxruntime. "exports" needs torch, transformers and ultralytics too.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
import onnxruntime as ort

Array: TypeAlias = np.ndarray[Any, Any]
TESTDATA = Path(__file__).resolve().parent.parent / "testdata"
STEP = 7  # the references keep every seventh row and column of a map


@dataclass
class Recipe:
    """A model, and how its makers prepare a photo for it."""

    path: str
    task: str
    scale: float = 255
    mean: float = 0
    std: float = 1
    bgr: bool = False

    def flags(self) -> list[str]:
        return [f"--scale={self.scale}", f"--mean={self.mean}", f"--std={self.std}"] + ["--bgr"] * self.bgr


RECIPES = [
    Recipe("models/deeplabv3_nhwc_257.onnx", "semantic", mean=0.5, std=0.5),
    Recipe("zoo/road_seg_adas.onnx", "semantic", scale=1, bgr=True),
    Recipe("zoo/selfie_segmentation.onnx", "matte"),
    Recipe("zoo/tcmonodepth.onnx", "depth", scale=1),
    Recipe("zoo/mobilefacenet.onnx", "embed", scale=1, mean=127.5, std=128),
    Recipe("zoo/reid_retail_0288.onnx", "embed", scale=1, bgr=True),
    Recipe("zoo/pfld_landmarks.onnx", "landmarks"),
]


def read(path: Path, mode: int = cv2.IMREAD_COLOR) -> Array:
    pixels = cv2.imread(str(path), mode)
    if pixels is None:
        sys.exit(f"cannot read {path}")
    return pixels


def expected(recipe: Recipe, data: Path, photos: list[Path]) -> Iterator[Array]:
    """Run a recipe in Python. A map has its photo's size."""
    session = ort.InferenceSession(data / recipe.path)
    port = session.get_inputs()[0]
    channels_last = port.shape[3] == 3
    height, width = port.shape[1:3] if channels_last else port.shape[2:]
    for path in photos:
        photo = read(path)
        size = photo.shape[1::-1]
        pixels = cv2.resize(photo if recipe.bgr else photo[..., ::-1], (width, height))
        tensor = ((pixels / recipe.scale - recipe.mean) / recipe.std).astype(np.float32)
        output = session.run(None, {port.name: (tensor if channels_last else tensor.transpose(2, 0, 1))[None]})[0][0]
        if recipe.task == "semantic":
            yield cv2.resize(output, size).argmax(2).astype(np.uint8)
        elif recipe.task in ("matte", "depth"):
            yield cv2.resize(output.squeeze(), size)
        elif recipe.task == "landmarks":
            yield (output.reshape(-1, 2) * size).astype(np.float32)
        else:
            yield output


def infer(ortrun: str, model: Path, *args: str | Path) -> list[Any]:
    command = [ortrun, "infer", "--format=jsonl", "-m", model, *args]
    output = subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def answers(ortrun: str, model: Path, task: str, photos: list[Path], flags: list[str]) -> Iterator[Array]:
    """Run ortrun, and give its answers in the form that expected() has."""
    with tempfile.TemporaryDirectory() as maps:
        saving = ["--save-map", maps] if task in ("semantic", "matte", "depth") else []
        for path, record in zip(photos, infer(ortrun, model, *flags, *saving, *photos), strict=True):
            if task == "embed":
                yield np.array(record["embedding"])
            elif task == "landmarks":
                yield np.array([record["keypoints"]["x"], record["keypoints"]["y"]]).T
            else:
                levels = read(Path(maps, path.stem + ".png"), cv2.IMREAD_UNCHANGED)
                if task == "depth":
                    yield record["map"]["min"] + levels / 65535 * (record["map"]["max"] - record["map"]["min"])
                else:
                    yield levels / 255 if task == "matte" else levels


def report(name: str, task: str, got: Iterator[Array], want: Iterator[Array]) -> bool:
    """Print the worst photo's figure, and say whether it is within the limit."""
    figure, limit, measure = {
        "semantic": ("share of pixels that differ", 0.01, lambda a, b: np.mean(a != b)),
        "matte": ("mean difference in levels", 2, lambda a, b: np.abs(a - b).mean() * 255),
        "depth": ("largest difference over the range", 0.01, lambda a, b: np.abs(a - b).max() / np.ptp(b)),
        "embed": ("1 - cosine", 0.001, lambda a, b: 1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b)),
        "landmarks": ("largest difference in pixels", 0.1, lambda a, b: np.abs(a - b).max()),
    }[task]
    figures = [float(measure(a, b)) for a, b in zip(got, want, strict=True)]
    print(f"{name}: {figure} is {max(figures):.2g} at worst on {len(figures)} photos (limit {limit})")
    return max(figures) <= limit


def page(seed: int) -> Array:
    """Draw a page with lines of random words, every second one of them tilted."""
    random = np.random.default_rng(seed)
    vocabulary = "Invoice total 148.20 EUR parcel Berlin order No. 7731 keep dry fragile batch 2048 weight kg"
    words = vocabulary.split()
    sheet = np.full((760, 900, 3), 255, np.uint8)
    for row in range(6):
        layer = np.full_like(sheet, 255)
        origin = (int(random.integers(40, 300)), 90 + 120 * row)
        line = " ".join(random.choice(words, int(random.integers(2, 5))))
        cv2.putText(layer, line, origin, cv2.FONT_HERSHEY_DUPLEX, random.uniform(0.7, 1.2), (0, 0, 0), 1, cv2.LINE_AA)
        turn = cv2.getRotationMatrix2D((origin[0] + 150, origin[1]), random.uniform(-14, 14) * (row % 2), 1)
        sheet = np.minimum(sheet, cv2.warpAffine(layer, turn, (900, 760), borderValue=(255, 255, 255)))
    return sheet


def rapidocr_lines(sheets: list[Array]) -> Iterator[list[Any]]:
    """Give each sheet's lines as (corners clockwise from the top left, text)."""
    from rapidocr_onnxruntime import RapidOCR

    # In a batch, rapidocr pads each line to the longest, which can change what is read.
    engine = RapidOCR(rec_batch_num=1, use_cls=False, text_score=0)
    for sheet in sheets:
        yield [(corners, text) for corners, text, _ in engine(sheet)[0]]


def compare_ocr(ortrun: str, data: Path) -> bool:
    sheets = [page(seed) for seed in range(20)]
    with tempfile.TemporaryDirectory() as folder:
        for i, sheet in enumerate(sheets):
            cv2.imwrite(f"{folder}/{i:02}.png", sheet)
        records = infer(ortrun, data / "zoo/ppocrv4_det.onnx", "--then", data / "zoo/ppocrv4_rec.onnx", folder)
    distances, same_text, extra = [], 0, 0
    for record, lines in zip(records, rapidocr_lines(sheets), strict=True):
        found = record["detections"]
        extra += abs(len(found) - len(lines))
        boxes = np.array([[[d["box"][f"x{i}"], d["box"][f"y{i}"]] for i in (3, 2, 1, 4)] for d in found])
        for corners, text in lines:
            apart = np.abs(boxes - corners).max((1, 2))
            distances.append(apart.min())
            same_text += found[apart.argmin()]["then"]["text"] == text
    print(
        f"PP-OCR: of {len(distances)} lines, {distances.count(0)} have the same corners and {same_text} the same text;"
        f" the furthest corner is {max(distances):g} px off; {extra} boxes have no partner"
    )
    return extra == 0 and max(distances) <= 2 and same_text >= 0.97 * len(distances)


def compare(ortrun: str, data: Path) -> bool:
    photos = sorted((data / "coco/images").glob("*.jpg"))
    passed = [compare_ocr(ortrun, data)]
    for r in RECIPES:
        got = answers(ortrun, data / r.path, r.task, photos, r.flags())
        passed.append(report(r.path, r.task, got, expected(r, data, photos)))
    return all(passed)


def compare_dinov2(ortrun: str, folder: Path, photos: list[Path]) -> bool:
    import torch
    from huggingface_hub import hf_hub_download
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    name = "facebook/dinov2-small"
    model, processor = AutoModel.from_pretrained(name).eval(), AutoImageProcessor.from_pretrained(name)
    folder.mkdir(parents=True, exist_ok=True)
    for config in ("config.json", "preprocessor_config.json"):
        shutil.copyfile(hf_hub_download(name, config), folder / config)
    path = folder / "model.onnx"
    outputs = ["last_hidden_state", "pooler_output"]
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), path, output_names=outputs, dynamo=False)
    with torch.no_grad():
        want = [model(**processor(Image.open(p), return_tensors="pt")).pooler_output[0].numpy() for p in photos]
    return report(name, "embed", answers(ortrun, path, "embed", photos, []), iter(want))


def compare_ultralytics(ortrun: str, folder: Path, photos: list[Path], kind: str, task: str) -> bool:
    import torch
    from ultralytics import YOLO

    # The weights are random. Fitting the batch norms to one photo makes the maps vary.
    torch.manual_seed(0)
    untrained: Any = YOLO(f"yolo26n-{kind}.yaml")
    for layer in untrained.model.train().modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        untrained.model(torch.from_numpy(cv2.resize(read(photos[0]), (320, 320))).permute(2, 0, 1)[None] / 255)
    path = Path(shutil.move(untrained.export(format="onnx", imgsz=320, simplify=False), folder / f"{kind}.onnx"))
    results: list[Any] = [YOLO(path, task=task)(photo, verbose=False)[0] for photo in photos]
    want = ((r.depth if task == "depth" else r.semantic_mask).data.numpy() for r in results)
    return report(f"Ultralytics {task}", task, answers(ortrun, path, task, photos, []), want)


def exports(ortrun: str, folder: Path) -> bool:
    photos = sorted((TESTDATA / "photos").glob("*.jpg"))
    passed = [compare_dinov2(ortrun, folder / "dinov2", photos)]
    for kind, task in (("sem", "semantic"), ("depth", "depth")):
        passed.append(compare_ultralytics(ortrun, folder, photos, kind, task))
    return all(passed)


def record(data: Path) -> None:
    """Write Python's answers for the first shared photos, and for one page."""
    photos = sorted((data / "coco/images").glob("*.jpg"))[:6]
    arrays: dict[str, Any] = {}
    for recipe in RECIPES:
        for path, answer in zip(photos, expected(recipe, data, photos), strict=True):
            if recipe.task in ("semantic", "matte", "depth"):
                answer = answer[::STEP, ::STEP].astype(np.uint8 if recipe.task == "semantic" else np.float16)
            arrays[f"{Path(recipe.path).stem}.{path.stem}"] = answer
    folder = TESTDATA / "tasks"
    folder.mkdir(exist_ok=True)
    np.savez_compressed(folder / "python.npz", **arrays)
    sheet = page(100)
    cv2.imwrite(str(folder / "page.png"), sheet[..., 0], [cv2.IMWRITE_PNG_COMPRESSION, 9])
    lines = [{"corners": corners, "text": text} for corners, text in next(rapidocr_lines([sheet]))]
    (folder / "page.json").write_text("[\n" + ",\n".join(json.dumps(line) for line in lines) + "\n]\n")


def main() -> None:
    match sys.argv[1:]:
        case ["compare", ortrun, data]:
            sys.exit(not compare(ortrun, Path(data)))
        case ["exports", ortrun, folder]:
            sys.exit(not exports(ortrun, Path(folder)))
        case ["record", data]:
            record(Path(data))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
