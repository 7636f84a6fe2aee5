#!/usr/bin/env python3
"""Check the two ends of a checkpoint's life: a fine-tuning of one's own, and the file from `ortrun pull -o`.

    scripts/check_checkpoints.py ./ortrun COCO [CHECKPOINT...]

COCO is a folder with instances.json and images/. A ResNet-50 and a DINOv2 learn three classes from crops
of those photos, and `ortrun eval` must give the accuracy that transformers gives. Then those two and each
CHECKPOINT are exported. The file must pass onnx.checker, and onnxruntime must give the outputs of `ortrun run`.

It needs torch, transformers, onnx and onnxruntime.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from PIL import Image

CLASSES = ["chair", "person", "car"]  # not in the order of the alphabet, so that a mix-up shows
TRAINED, TESTED = 10, 20  # crops of each class


def save_crops(coco: Path, work: Path) -> None:
    truth = json.loads((coco / "instances.json").read_text())
    files = {image["id"]: image["file_name"] for image in truth["images"]}
    for category in (c for c in truth["categories"] if c["name"] in CLASSES):
        boxes = [a for a in truth["annotations"] if a["category_id"] == category["id"] and min(a["bbox"][2:]) > 12]
        for i, box in enumerate(boxes[: TRAINED + TESTED]):
            x, y, width, height = box["bbox"]
            path = work / ("train" if i < TRAINED else "test") / category["name"] / f"{i}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.open(coco / "images" / files[box["image_id"]]).convert("RGB").crop((x, y, x + width, y + height)).save(path)


def fine_tune(repository: str, work: Path, folder: Path) -> float:
    """Saves the model as a user would, and returns its accuracy."""
    processor = transformers.AutoImageProcessor.from_pretrained(repository, backend="pil")
    model = transformers.AutoModelForImageClassification.from_pretrained(
        repository, id2label=dict(enumerate(CLASSES)), ignore_mismatched_sizes=True
    )

    def load(split: str) -> tuple[torch.Tensor, torch.Tensor]:
        paths = sorted((work / split).glob("*/*.png"))
        pixels = processor([Image.open(path) for path in paths], return_tensors="pt")["pixel_values"]
        return pixels, torch.tensor([CLASSES.index(path.parent.name) for path in paths])

    pixels, labels = load("train")
    groups = [{"params": model.base_model.parameters(), "lr": 1e-5}, {"params": model.classifier.parameters()}]
    optimiser = torch.optim.AdamW(groups, lr=3e-3)
    model.train()
    for _ in range(2):
        for batch in torch.randperm(len(labels)).split(6):
            optimiser.zero_grad()
            model(pixels[batch], labels=labels[batch]).loss.backward()
            optimiser.step()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    pixels, labels = load("test")
    with torch.no_grad():
        return float((model.eval()(pixels).logits.argmax(1) == labels).double().mean())


def check_export(ortrun: str, model: str, work: Path) -> bool:
    exported, inputs, outputs = work / "exported.onnx", work / "inputs.npz", work / "outputs.npz"
    subprocess.run([ortrun, "pull", model, "-o", exported], check=True, stdout=subprocess.DEVNULL)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    pixels = session.get_inputs()[0]
    shape = [1, *(size if isinstance(size, int) else 224 for size in pixels.shape[1:])]
    feed = {pixels.name: np.random.default_rng(1).standard_normal(shape, dtype=np.float32)}
    np.savez(inputs, **feed)
    subprocess.run([ortrun, "run", model, "--input", inputs, "-o", outputs], check=True, stdout=subprocess.DEVNULL)
    ours = np.load(outputs)
    theirs = zip(session.get_outputs(), session.run(None, feed), strict=True)
    worst = max(np.abs(ours[output.name] - values).max() / np.abs(values).max() for output, values in theirs)
    print(f"{model}: the file passes onnx.checker, and its outputs differ by {worst:.1e} of their largest value")
    return bool(worst < 1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ortrun")
    parser.add_argument("coco", type=Path)
    parser.add_argument("checkpoints", nargs="*")
    args = parser.parse_args()
    torch.manual_seed(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    passed = []
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        save_crops(args.coco, work)
        for repository in ("microsoft/resnet-50", "facebook/dinov2-small"):
            folder = work / repository
            theirs = fine_tune(repository, work, folder)
            report = subprocess.check_output([args.ortrun, "eval", "-m", folder, "--annotations", work / "test", "--json"])
            ours = json.loads(report)["top1"]
            print(f"{repository}, fine-tuned: the accuracy is {theirs:.4f} in transformers, and {ours:.4f} in ortrun")
            passed += [abs(ours - theirs) < 1e-4, check_export(args.ortrun, str(folder), work)]
        passed += [check_export(args.ortrun, model, work) for model in args.checkpoints]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
