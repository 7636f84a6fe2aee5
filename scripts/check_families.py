#!/usr/bin/env python3
"""Export a model of each family, and hold ortrun's answers against its makers' Python code.

    check_families.py ORTRUN PHOTOS WORK [CASE...]

Every export is also checked with its metadata stripped. Where no weights are
published on Hugging Face the model has random ones, with its batch norms fitted
to the photos so that its scores vary. Exports are kept in WORK.
Needs: ultralytics, torchvision, transformers, timm, onnx, onnxruntime, yolox.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1")

import cv2
import numpy as np
import onnx
import onnxruntime
import torch
from PIL import Image

Found = list[dict[str, Any]]


@dataclass
class Case:
    """An export, and Python's answer for a photo at a threshold."""

    model: Path
    answer: Callable[[Path, float], Found]
    pixels: float = 0.5


def fit_norms(net: torch.nn.Module, run: Callable[[torch.Tensor], Any], photos: list[Path], scale: float = 255) -> None:
    """Set the batch norms from real pixels. A fresh network's activations otherwise fade to a constant."""
    batch = np.stack([np.asarray(Image.open(p).convert("RGB").resize((320, 320))) for p in photos])
    net.eval()
    for module in net.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train()
            module.momentum = 1.0
    with torch.no_grad():
        run(torch.from_numpy(batch).permute(0, 3, 1, 2) / scale)
    net.eval()


def export(net: torch.nn.Module, path: Path, size: int, inputs: list[str], outputs: list[str], **more: Any) -> None:
    example = (torch.rand(1, 3, size, size),)
    torch.onnx.export(net, example, path, input_names=inputs, output_names=outputs, dynamo=False, opset_version=17, **more)


def run_onnx(path: Path) -> Callable[[Any], list[torch.Tensor]]:
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    return lambda pixels: [torch.from_numpy(out) for out in session.run(None, {name: np.asarray(pixels)})]


def detections(boxes: Any, scores: Any, classes: Any, size: tuple[int, int]) -> Found:
    corners = np.asarray(boxes).reshape(-1, 4).clip(0, size * 2)
    return [
        {"class": int(c), "confidence": float(s), "box": dict(zip(("x1", "y1", "x2", "y2"), map(float, b)))}
        for b, s, c in zip(corners, scores, classes)
    ]


def ultralytics(folder: Path, photos: list[Path], config: str, pixels: float = 0.5, **options: Any) -> Case:
    from ultralytics import RTDETR, YOLO

    load = RTDETR if "rtdetr" in config else YOLO
    path, built = folder / "model.onnx", load(config)
    if not path.exists():
        fit_norms(built.model, built.model, photos)
        built.model.pt_path = str(path.with_suffix(".pt"))
        built.export(format="onnx", **{"imgsz": 320, "opset": 17, **options})
    model = RTDETR(path) if load is RTDETR else YOLO(path, task=built.task)

    def answer(photo: Path, conf: float) -> Found:
        result = model(cv2.imread(str(photo)), conf=conf, retina_masks=True, verbose=False)[0]
        found = result.summary(decimals=7)
        for i, detection in enumerate(found):
            if detection.pop("segments", None) is not None:
                detection["mask_area"] = int(result.masks.data[i].sum())
            if load is RTDETR:  # it alone does not clip
                detection["box"] = detections(list(detection["box"].values()), [0], [0], result.orig_shape[::-1])[0]["box"]
        return found

    return Case(path, answer, pixels)


def hugging_face(folder: Path, photos: list[Path], kind: str) -> Case:
    import transformers as hf

    path = folder / "model.onnx"
    if not path.exists():
        if kind == "detr":
            processor = hf.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
            net = hf.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50", attn_implementation="eager")
        else:
            processor = hf.RTDetrImageProcessor(size={"height": 320, "width": 320})
            net = hf.AutoModelForObjectDetection.from_config(hf.AutoConfig.for_model(kind, num_labels=7, decoder_layers=2))
            fit_norms(net, net, photos)
        processor.save_pretrained(folder)
        net.config.save_pretrained(folder)

        class Boxes(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.net = net

            def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
                out = self.net(pixels)
                return out.logits, out.pred_boxes

        free = {"pixel_values": {0: "batch_size", 2: "height", 3: "width"}} if kind == "detr" else {}
        export(Boxes().eval(), path, 320, ["pixel_values"], ["logits", "pred_boxes"], dynamic_axes=free)
    # Its other backend resizes with torchvision, whose pixels differ from Pillow's in the last bit.
    processor, run = hf.AutoImageProcessor.from_pretrained(folder, backend="pil"), run_onnx(path)

    def answer(photo: Path, conf: float) -> Found:
        image = Image.open(photo).convert("RGB")
        logits, boxes = run(processor(image, return_tensors="pt")["pixel_values"])
        out = hf.utils.ModelOutput(logits=logits, pred_boxes=boxes)
        found = processor.post_process_object_detection(out, conf, [image.size[::-1]])[0]
        return detections(found["boxes"], found["scores"], found["labels"], image.size)

    return Case(path, answer)


def timm_classifier(folder: Path, photos: list[Path]) -> Case:
    import timm
    from huggingface_hub import hf_hub_download

    path, net = folder / "model.onnx", timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    export(net, path, 224, ["input"], ["logits"])
    shutil.copy(hf_hub_download("timm/resnet18.a1_in1k", "config.json"), folder)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))

    def answer(photo: Path, conf: float) -> Found:
        with torch.no_grad():
            top = net(transform(Image.open(photo).convert("RGB"))[None])[0].softmax(0).topk(5)
        return [{"class": int(c), "confidence": float(s)} for s, c in zip(*top)]

    return Case(path, answer)


def yolox_decoded(folder: Path, photos: list[Path]) -> Case:
    from yolox.data.data_augment import preproc
    from yolox.models import YOLOPAFPN, YOLOX, YOLOXHead
    from yolox.utils import postprocess

    path, net = folder / "model.onnx", YOLOX(YOLOPAFPN(0.33, 0.25), YOLOXHead(7, 0.25))
    fit_norms(net, net, photos, scale=1)
    export(net, path, 320, ["images"], ["output"])
    run = run_onnx(path)

    def answer(photo: Path, conf: float) -> Found:
        bgr = cv2.imread(str(photo))
        assert bgr is not None
        pixels, gain = preproc(bgr, (320, 320))
        rows = postprocess(run(pixels[None])[0], 7, conf, 0.7)[0]
        rows = torch.zeros(0, 7) if rows is None else rows[:300]
        return detections(rows[:, :4] / gain, rows[:, 4] * rows[:, 5], rows[:, 6], (bgr.shape[1], bgr.shape[0]))

    return Case(path, answer)


def torchvision_detector(folder: Path, photos: list[Path], kind: str, **options: Any) -> Case:
    from torchvision.models import get_model
    from torchvision.transforms.functional import to_tensor

    path = folder / "model.onnx"
    if not path.exists():
        net = get_model(kind, weights=None, weights_backbone=None, num_classes=5, **options)
        fit_norms(net, net, photos[:2])
        example, free = ([to_tensor(Image.open(photos[0]).convert("RGB"))],), {"image": {1: "height", 2: "width"}}
        torch.onnx.export(net, example, path, input_names=["image"], dynamic_axes=free, dynamo=False, opset_version=17)
    run = run_onnx(path)

    def answer(photo: Path, conf: float) -> Found:
        image = Image.open(photo).convert("RGB")
        boxes, *columns = run(to_tensor(image))
        scores, labels = sorted(columns, key=lambda column: not column.is_floating_point())  # their order differs by model
        return detections(boxes[scores > conf], scores[scores > conf], labels[scores > conf], image.size)

    return Case(path, answer)


CASES: dict[str, Callable[[Path, list[Path]], Case]] = {
    "obb": partial(ultralytics, config="yolo11n-obb.yaml"),
    "obb-nms": partial(ultralytics, config="yolo11n-obb.yaml", nms=True, conf=0.0001),
    "obb-end2end": partial(ultralytics, config="yolo26n-obb.yaml"),
    # Ultralytics 8.4.25 maps keypoints back with fractional padding: up to half an input pixel.
    "pose-end2end": partial(ultralytics, config="yolo26n-pose.yaml", pixels=1.1),
    "seg-nms": partial(ultralytics, config="yolo11n-seg.yaml", nms=True, conf=0.0001),
    "seg-dynamic": partial(ultralytics, config="yolo11n-seg.yaml", dynamic=True, imgsz=640),
    "yolo26-raw": partial(ultralytics, config="yolo26n.yaml", end2end=False),
    "yolo12": partial(ultralytics, config="yolo12n.yaml"),
    "yolov9": partial(ultralytics, config="yolov9t.yaml"),
    "p6": partial(ultralytics, config="yolov8n-p6.yaml"),
    "classify": partial(ultralytics, config="yolo11n-cls.yaml", imgsz=224),
    "rtdetr": partial(ultralytics, config="rtdetr-l.yaml"),
    "yolox-decoded": yolox_decoded,
    "ssdlite": partial(torchvision_detector, kind="ssdlite320_mobilenet_v3_large"),
    "faster-rcnn": partial(torchvision_detector, kind="fasterrcnn_mobilenet_v3_large_320_fpn"),
    "fcos": partial(torchvision_detector, kind="fcos_resnet50_fpn", min_size=160, max_size=256, score_thresh=0.001),
    "hf-detr": partial(hugging_face, kind="detr"),
    "hf-rtdetr": partial(hugging_face, kind="rt_detr"),
    "hf-dfine": partial(hugging_face, kind="d_fine"),
    "timm": timm_classifier,
}


def agree(want: dict[str, Any], got: dict[str, Any], pixels: float) -> bool:
    def points(d: dict[str, Any]) -> list[float]:
        keypoints = d.get("keypoints", {})
        return [v for _, v in sorted(d.get("box", {}).items())] + keypoints.get("x", []) + keypoints.get("y", [])

    area = want.get("mask_area", 0)
    return (
        want["class"] == got["class"]
        and abs(want["confidence"] - got["confidence"]) <= max(1e-5, 0.002 * want["confidence"])
        and len(points(want)) == len(points(got))
        and all(abs(a - b) <= pixels for a, b in zip(points(want), points(got)))
        and abs(area - got.get("mask_area", 0)) <= max(20, 0.02 * area)
    )


def check(ortrun: str, name: str, case: Case, photos: list[Path]) -> bool:
    # Random weights have no natural threshold, so take one that leaves the busiest photo about 30 objects.
    scores = [sorted((d["confidence"] for d in case.answer(p, 1e-5)), reverse=True) for p in photos]
    conf = 0.25 if name == "hf-detr" else max(s[min(30, len(s) - 1)] for s in scores) * 1.0001
    wanted = [case.answer(p, conf) for p in photos]

    bare, stripped = onnx.load(case.model), case.model.with_name("stripped.onnx")
    del bare.metadata_props[:]
    onnx.save(bare, stripped)
    good = True
    for model in (case.model, stripped):
        flags = ["--conf", f"{conf:.9f}"]
        if name == "classify" and model == stripped:  # 1000 classes and no metadata would mean ImageNet's
            model.with_suffix(".ortrun.json").write_text(json.dumps({"crop": 1, "mean": 0, "std": 1}))
        out = subprocess.run([ortrun, "infer", "-m", model, *flags, *photos], capture_output=True, text=True, check=False)
        agreed, total = 0, sum(map(len, wanted))
        for want, line in zip(wanted, out.stdout.splitlines()):
            record = json.loads(line)
            got = record.get("detections", record.get("classes"))
            total += max(len(got) - len(want), 0)
            agreed += sum(any(agree(w, g, case.pixels) for g in got) for w in want)
        print(f"{name:14} {model.name:14} {agreed} of {total} agree", out.stderr.strip(), flush=True)
        good &= total > 0 and agreed >= 0.97 * total
    return good


def main() -> int:
    ortrun, photos, work = sys.argv[1], sorted(Path(sys.argv[2]).glob("*.jpg"))[:6], Path(sys.argv[3]).resolve()
    good = True
    for name in sys.argv[4:] or CASES:
        torch.manual_seed(0)
        (work / name).mkdir(parents=True, exist_ok=True)
        good &= check(ortrun, name, CASES[name](work / name, photos), photos)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
