#!/usr/bin/env python3
"""Time checkpoints beside PyTorch's exports of them, and ViT-B beside the pipeline of transformers.

    bench/checkpoints.py PHOTOS [NAME...] [--ortrun PATH] [--rounds N]

PHOTOS holds at least 64 photos. Whole processes take turns, after a run that fills every cache, and each
figure is the best of the rounds. Needs GNU time, and in this Python: torch, onnx, transformers and timm.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from speed import Command, folder_of, measure, path

# name: the repository, the outputs, and how many photos make a long job
MODELS = {
    "vit": ("google/vit-base-patch16-224", ["logits"], 64),
    "dinov2": ("facebook/dinov2-small", ["pooler_output"], 64),
    "resnet50": ("microsoft/resnet-50", ["logits"], 64),
    "resnet18": ("timm/resnet18.a1_in1k", ["logits"], 64),
    "detr": ("facebook/detr-resnet-50", ["logits", "pred_boxes"], 8),
}

PIPELINE = """
import sys, pathlib, transformers
source = pathlib.Path(sys.argv[2])
photos = [str(p) for p in (sorted(source.iterdir()) if source.is_dir() else [source])]
print(transformers.pipeline("image-classification", model=sys.argv[1])(photos))
"""


class Outputs(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        out = self.model(pixel_values)
        return (out,) if torch.is_tensor(out) else tuple(out[name] for name in self.names)


def export(name: str, folder: Path) -> Path:
    import timm
    import transformers

    repository, outputs, _ = MODELS[name]
    snapshot = Path(snapshot_download(repository, allow_patterns=["*.json", "*.safetensors"]))
    if repository.startswith("timm/"):
        model = timm.create_model("hf-hub:" + repository, pretrained=True)
    else:
        cls = transformers.AutoConfig.from_pretrained(snapshot).architectures[0]
        model = getattr(transformers, cls).from_pretrained(snapshot)
    axes = {0: "batch", 2: "height", 3: "width"} if name == "detr" else {0: "batch"}
    folder.mkdir()
    torch.onnx.export(
        Outputs(model, outputs).eval(), (torch.rand(1, 3, 224, 224),), folder / "model.onnx", dynamo=False,
        input_names=["pixel_values"], output_names=outputs, opset_version=17, dynamic_axes={"pixel_values": axes},
    )
    for config in snapshot.glob("*config.json"):
        shutil.copyfile(config, folder / config.name)
    return folder / "model.onnx"


def compare(name: str, args: argparse.Namespace, work: Path) -> None:
    repository, _, count = MODELS[name]
    tools: dict[str, Command] = {
        "checkpoint": [args.ortrun, "infer", "-m", "hf:" + repository, "{}"],
        "exported file": [args.ortrun, "infer", "-m", export(name, work / name), "{}"],
    }
    if name == "vit":
        tools["pipeline"] = ["env", "HF_HUB_OFFLINE=1", sys.executable, "-c", PIPELINE, repository, "{}"]
    photos = sorted(args.photos.glob("*.jpg"))
    jobs = [("first start", photos[0], 1), ("one photo", photos[0], 3 * args.rounds)]
    jobs.append((f"{count} photos", folder_of(work / f"{name}-photos", photos[:count]), args.rounds))
    for job, source, rounds in jobs:
        runs = [{tool: measure(command, source, work) for tool, command in tools.items()} for _ in range(rounds)]
        best = {tool: min(run[tool] for run in runs) for tool in tools}
        for tool, (seconds, peak) in best.items():
            ratio = seconds / best["checkpoint"][0]
            print(f"| {name} | {job} | {tool} | {seconds:.3f} | {ratio:.2f}x | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--ortrun", type=path, default="ortrun")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| model | job | tool | seconds | against the checkpoint | peak MiB |\n|---|---|---|--:|--:|--:|")
    for name in args.names:
        with tempfile.TemporaryDirectory() as work:
            os.environ["ORTRUN_CACHE"] = work + "/cache"  # so that the first start has no cached graph
            measure([args.ortrun, "setup"], args.photos, Path(work))
            compare(name, args, Path(work))


if __name__ == "__main__":
    main()
