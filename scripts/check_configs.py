#!/usr/bin/env python3
"""Compare ortrun's input tensor with the one that transformers, timm or RF-DETR makes.

    scripts/check_configs.py ./ortrun [PHOTO...]
    scripts/check_configs.py --write-tests

Each case is a config file. It is saved beside a tiny model of dynamic size, and the tensor from
`ortrun infer --save-tensors` is compared with the library's, on the photos and on generated
pictures. --write-tests stores samples of the library's tensors for the Go tests.

It needs numpy, onnx, pillow, torch, transformers, timm and rfdetr, and it uses no network.
"""

import argparse
import importlib.util
import json
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from PIL import Image

Config = dict[str, Any]
Tensors = dict[str, np.ndarray]

TESTS = Path(__file__).parent.parent / "internal/predict/testdata/configs.jsonl"
PICTURE_SIZES = [(640, 427), (333, 500), (97, 61)]  # width and height
ROUNDING = 2e-5  # the libraries multiply by 1/255 where we divide by 255
ONE_LEVEL = 1 / 255 / 0.224  # RF-DETR resizes floats, and we resize whole levels


@dataclass
class Case:
    name: str
    files: dict[str, Config]
    model: str = "classifier"
    tolerance: float = ROUNDING
    # What the record must say, given the model's logits of 2, 1 and -1.
    label: str | None = None
    score: float | None = None
    warning: str | None = field(default=None, kw_only=True)  # the tensors may then differ


def processor(kind: str, note: str = "", **keys: Any) -> Case:
    file = {"image_processor_type": kind + "ImageProcessor", **keys}
    return Case(f"{kind} {note}".strip(), {"preprocessor_config.json": file})


def detector(kind: str, note: str = "", **keys: Any) -> Case:
    case = processor(kind, note, **keys)
    case.files["config.json"] = {"model_type": "detr", "id2label": {"0": "a", "1": "b"}}
    case.model = "detr"
    return case


def warns(case: Case, warning: str) -> Case:
    case.warning = warning
    return case


def timm_case(note: str, label: str | None = None, top: Config | None = None, **keys: Any) -> Case:
    config = {"architecture": "resnet18", "pretrained_cfg": {"input_size": [3, 224, 224], **keys}, **(top or {})}
    return Case("timm " + note, {"config.json": config}, label=label)


def problem(kind: str, score: float) -> Case:
    case = processor("ViT", kind)
    case.files["config.json"] = {"model_type": "vit", "problem_type": kind, "id2label": {"0": "a", "1": "b", "2": "c"}}
    case.label, case.score = "a", score
    return case


def cases() -> list[Case]:
    def box(height: int, width: int) -> Config:
        return {"height": height, "width": width}

    def short(side: int) -> Config:
        return {"shortest_edge": side}

    within = {"max_height": 480, "max_width": 480}
    imagenet = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    plain = "ViT Bit CLIP ChineseCLIP Siglip Blip Pvt Beit DeiT MobileNetV1 MobileNetV2 MobileViT ConvNext EfficientNet PoolFormer Levit Segformer DPT GLPN"
    rf_processor = detector("RfDetr", size=box(384, 384))
    rf_processor.tolerance = ONE_LEVEL
    return [
        *(processor(kind) for kind in plain.split()),
        *(detector(kind) for kind in ["Detr", "ConditionalDetr", "DeformableDetr", "Yolos", "RTDetr"]),
        processor("Bit", "of dinov2", size=short(256), crop_size=box(224, 224), resample=3, do_convert_rgb=True, **imagenet),
        processor("Bit", "with an oblong crop", size=short(256), crop_size=box(224, 161)),
        processor("CLIP", "with no crop", do_center_crop=False),
        processor("CLIP", "with a crop beyond the photo", size=short(199), crop_size=224),
        processor("ViT", "with a list for its size", size=[96, 128]),
        processor("ViT", "nearest", resample=0),
        processor("ViT", "Lanczos", resample=1),
        processor("ViT", "with nulls", crop_size=None, do_center_crop=None, do_normalize=None),
        processor("ViT", "with every step off", do_resize=False, do_rescale=False, do_normalize=False),
        processor("ViT", "padded", size=box(96, 128), do_pad=True, pad_size=box(128, 160)),
        processor("MobileViT", "as published", size=288, crop_size=256, resample=2, do_normalize=True, **imagenet),
        processor("MobileViT", "in RGB", size=short(288), do_flip_channel_order=False),
        processor("ConvNext", "below 384", size=short(224)),
        processor("ConvNext", "with crop_pct", size=288, crop_pct=0.95),
        processor("ConvNext", "from 384 on", size=short(512), crop_pct=0.875),
        processor("DeiT", "oblong", size=box(256, 301), crop_size=box(224, 224)),
        processor("EfficientNet", "with an offset", size=box(240, 240), rescale_factor=1 / 127.5, rescale_offset=True, resample=0, **imagenet),
        processor("EfficientNet", "with no top", include_top=False, do_center_crop=True),
        processor("PoolFormer", "with a square size", size=box(224, 224), crop_pct=0.95),
        processor("PoolFormer", "with an oblong size", size=box(224, 256)),
        processor("Levit", "at 384", size=short(384), crop_size=384),
        processor("DPT", "of Depth Anything", size=box(518, 518), keep_aspect_ratio=True, ensure_multiple_of=14, **imagenet),
        processor("DPT", "stretched to a multiple", size=box(200, 300), ensure_multiple_of=32),
        detector("Detr", "with the old size keys", size=400, max_size=555),
        detector("Detr", "within a box", size={"max_height": 300, "max_width": 400}),
        detector("Detr", "padded", size={"shortest_edge": 300, "longest_edge": 500}, pad_size=box(512, 512)),
        detector("RTDetr", "within a box, padded", size=within, do_pad=True, pad_size=box(480, 480), do_normalize=True),
        detector("RTDetr", "within a box, padded further", size=within, do_pad=True, pad_size=box(512, 640)),
        rf_processor,
        Case("an old feature extractor", {"preprocessor_config.json": {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224}}),
        Case("a fast processor", {"preprocessor_config.json": {"image_processor_type": "DeiTImageProcessorFast"}}),
        Case("a processor known by its model", {"preprocessor_config.json": {"size": 224}, "config.json": {"model_type": "resnet"}}),
        Case("a nested processor", {"processor_config.json": {"image_processor": {"image_processor_type": "CLIPImageProcessor"}}}),
        warns(processor("Donut", size=box(64, 64)), "DonutImageProcessor"),
        warns(processor("ViT", "Hamming", resample=5), "resample"),
        warns(processor("DPT", "padded", do_pad=True, size_divisor=50), "size_divisor"),
        problem("single_label_classification", math.exp(2) / (math.exp(2) + math.exp(1) + math.exp(-1))),
        problem("multi_label_classification", 1 / (1 + math.exp(-2))),
        problem("regression", 2),
        timm_case("defaults"),
        timm_case("input_size", input_size=[3, 160, 160], test_input_size=[3, 288, 288], crop_pct=0.95, interpolation="bilinear"),
        timm_case("oblong", input_size=[3, 256, 192], mean=[0.5, 0.5, 0.5], std=[0.5, 0.5, 0.5]),
        timm_case("squash", crop_mode="squash", crop_pct=0.9),
        timm_case("border", crop_mode="border", crop_pct=0.9),
        timm_case("crop_pct above 1", crop_pct=1.15),
        timm_case("squash above 1", crop_mode="squash", crop_pct=1.15),
        timm_case("a list of labels", "cat", {"label_names": ["cat", "dog", "eel"]}),
        timm_case("labels with a gap", "cat", {"label_names": {"0": "cat", "2": "eel"}}),
        timm_case("old labels", "cat", labels=["cat", "dog", "eel"]),
        Case("timm's oldest file", {"config.json": {"architecture": "resnet18", "input_size": [3, 160, 160], "labels": ["cat", "b", "c"]}}, label="cat"),
        Case("RF-DETR", {}, model="rfdetr", tolerance=ONE_LEVEL),
        Case("RF-DETR with masks", {}, model="rfdetr-masks", tolerance=ONE_LEVEL),
    ]


# Each model ignores its pixels. The logits are 2, 1 and -1.
LOGITS = "mean = ReduceMean <keepdims = 0> (pixel_values) \n zero = Sub (mean, mean) \n"
BOXES = "<float[1,1,3] scores = {2, 1, -1}, float[1,1,4] box = {0.5, 0.5, 0.2, 0.2}>"
PLANE = np.random.default_rng(0).normal(size=(1, 1, 5, 7)).round(3).astype(np.float32)
MODELS = {
    "classifier": f"""(float[1,3,h,w] pixel_values) => (float[1,3] logits) <float[1,3] scores = {{2, 1, -1}}>
        {{ {LOGITS} logits = Add (scores, zero) }}""",
    "detr": f"""(float[1,3,h,w] pixel_values, int64[1,h,w] pixel_mask) => (float[1,1,3] logits, float[1,1,4] pred_boxes) {BOXES}
        {{ {LOGITS} logits = Add (scores, zero) \n pred_boxes = Add (box, zero) }}""",
    "rfdetr": f"""(float[1,3,384,384] pixel_values) => (float[1,1,4] dets, float[1,1,3] labels) {BOXES}
        {{ {LOGITS} labels = Add (scores, zero) \n dets = Add (box, zero) }}""",
    "rfdetr-masks": f"""(float[1,3,384,384] pixel_values) => (float[1,1,4] dets, float[1,1,3] labels, float[1,1,5,7] masks)
        {BOXES[:-1]}, float[1,1,5,7] plane = {{{", ".join(map(str, PLANE.ravel()))}}}>
        {{ {LOGITS} labels = Add (scores, zero) \n dets = Add (box, zero) \n masks = Add (plane, zero) }}""",
}


def picture(width: int, height: int) -> Image.Image:
    """Noise, in which a shift of one pixel shows. The Go test makes the same."""
    i = np.arange(width * height * 3, dtype=np.uint32)
    return Image.fromarray(((i * i * np.uint32(2654435761)) >> 24).astype(np.uint8).reshape(height, width, 3))


def save(case: Case, folder: Path) -> None:
    for name, content in case.files.items():
        (folder / name).write_text(json.dumps(content))
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]> model ' + MODELS[case.model]), folder / "model.onnx")


def skip_init(name: str) -> None:
    """Lets RF-DETR's modules be imported without the training packages that its __init__ files import."""
    if name not in sys.modules:
        package = importlib.util.find_spec(name)
        assert package, f"{name} is not installed"
        sys.modules[name] = importlib.util.module_from_spec(package)


def mask_area(width: int, height: int) -> int:
    """Returns the area that RF-DETR gives the mask of the best query."""
    import torch

    vars(torch.jit)["script"] = lambda function: function  # RF-DETR's losses ask for it, and a recent torch lacks it
    skip_init("rfdetr.models")
    from rfdetr.models.postprocess import PostProcess

    outputs = {"pred_logits": torch.tensor([[[2.0, 1, -1]]]), "pred_boxes": torch.full((1, 1, 4), 0.5), "pred_masks": torch.from_numpy(PLANE)}
    return int(PostProcess(num_select=1)(outputs, torch.tensor([[height, width]]))[0]["masks"].sum())


def expected(case: Case, folder: Path, image: Image.Image) -> Tensors:
    """Returns the inputs that the model's own library makes."""
    if case.model.startswith("rfdetr"):
        skip_init("rfdetr")
        from rfdetr.export._runtime.preprocess import preprocess_to_nchw

        return {"pixel_values": preprocess_to_nchw(image, 384, 384, 3)}
    if "architecture" in case.files.get("config.json", {}):
        import timm.data
        from timm.models._hub import load_model_config_from_path

        settings = timm.data.resolve_data_config(pretrained_cfg=load_model_config_from_path(folder)[0])
        return {"pixel_values": timm.data.create_transform(**settings)(image)[None].numpy()}
    from transformers import AutoImageProcessor

    inputs = AutoImageProcessor.from_pretrained(folder, backend="pil")(image, return_tensors="np")
    return {name: np.asarray(tensor) for name, tensor in inputs.items()}


def check(ortrun: str, case: Case, folder: Path, photos: list[Path]) -> tuple[float, str]:
    """Returns the largest difference, and what is wrong or ""."""
    command = [ortrun, "infer", "-m", folder / "model.onnx", "--save-tensors", folder / "tensors", "--format", "jsonl", *photos]
    done = subprocess.run(command, capture_output=True, text=True, check=False)  # type: ignore[arg-type]
    if done.returncode:
        return math.nan, done.stderr.strip()
    if case.warning:
        return math.nan, "" if case.warning in done.stderr else "no warning"
    if ".json " in done.stderr:
        return math.nan, "a needless warning: " + done.stderr.strip()
    worst = 0.0
    for photo in photos:
        got = np.load(next((folder / "tensors").glob(photo.stem + ".*npz")))
        for name, want in expected(case, folder, Image.open(photo).convert("RGB")).items():
            if got[name].shape != want.shape:
                return math.nan, f"{name} of {photo.name} has shape {got[name].shape}, expected {want.shape}"
            worst = max(worst, float(np.abs(got[name] - want).max()))
    for line in done.stdout.splitlines() if case.model == "rfdetr-masks" else []:
        record = json.loads(line)
        area, want_area = record["detections"][0].get("mask_area"), mask_area(record["width"], record["height"])
        if area != want_area:
            return worst, f"the mask has {area} pixels, expected {want_area}"
    if case.label:
        best = json.loads(done.stdout.splitlines()[0])["classes"][0]
        if best["name"] != case.label or case.score and abs(best["confidence"] - case.score) > 1e-3:
            return worst, f"the best class is {best}, expected {case.label} {case.score or ''}"
    return worst, "" if worst <= case.tolerance else f"over the tolerance of {case.tolerance:.2g}"


def test_line(case: Case, folder: Path, size: tuple[int, int]) -> str:
    """Describes a case by the shape of its tensor, 12 scattered values and the mean of all."""
    line: Config = {"name": case.name, "model": case.model, "files": case.files, "label": case.label, "score": case.score, "warning": case.warning}
    if not case.warning:
        inputs = expected(case, folder, picture(*size))
        values = inputs["pixel_values"].ravel()
        samples = [values[i * 2654435761 % values.size] for i in range(12)] + [values.mean(dtype=np.float64)]
        line |= {"photo": size, "shape": inputs["pixel_values"].shape[1:], "tolerance": round(case.tolerance, 5)}
        line["samples"] = [round(float(sample), 6) for sample in samples]
        if "pixel_mask" in inputs:
            line["unmasked"] = int(inputs["pixel_mask"].sum())
    return json.dumps({key: value for key, value in line.items() if value is not None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ortrun", nargs="?", default="ortrun")
    parser.add_argument("photos", nargs="*", type=Path)
    parser.add_argument("--only", default="", help="run the cases whose names hold this text")
    parser.add_argument("--write-tests", action="store_true", help="write the samples for the Go tests, and compare nothing")
    args = parser.parse_args()

    failures, lines = 0, []
    with tempfile.TemporaryDirectory() as temp:
        for width, height in PICTURE_SIZES:
            args.photos.append(Path(temp, f"noise-{width}.png"))
            picture(width, height).save(args.photos[-1])
        chosen = [case for case in cases() if args.only in case.name]
        for number, case in enumerate(chosen):
            folder = Path(temp, str(number))
            folder.mkdir()
            save(case, folder)
            if args.write_tests and case.model == "rfdetr-masks":
                continue  # its input is that of the case before it
            if args.write_tests:
                lines.append(test_line(case, folder, PICTURE_SIZES[number % 2]) + "\n")
                continue
            worst, fault = check(args.ortrun, case, folder, args.photos)
            failures += bool(fault)
            print(f"{'FAIL' if fault else 'ok':4}  {case.name:42} {'' if math.isnan(worst) else f'{worst:.1e}':8} {fault}", flush=True)
    if args.write_tests:
        TESTS.write_text("".join(lines))
    else:
        print(f"{len(chosen) - failures} of {len(chosen)} cases agree")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
