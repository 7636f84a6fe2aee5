#!/usr/bin/env python3
"""Time `ortrun infer` beside its peers, as whole processes that take turns.

    bench/speed.py MODEL.onnx PHOTOS LARGE.jpg [--ortrun PATH] [--rust PATH] [--chart FILE.svg]

MODEL has Ultralytics' metadata, PHOTOS holds 128 photos, and LARGE is one of 12 MP.
Each figure is the median of the rounds, each in a shuffled order, after a run that fills every cache.
One photo gets twice as many rounds, and 512 photos get a third as many.
Needs GNU time, and in this Python: ultralytics, onnx, onnxruntime, openvino, and nncf for --all.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1", CI="true")  # CI: no OpenVINO telemetry
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or the peers would compile their packages at every start

Command = list[Any]  # with "{}" where the source goes
PLAIN, OURS = "plain Python script", "ortrun"


def measure(command: Command, source: Path, work: Path) -> tuple[float, float]:
    """Return one run's seconds and peak MiB. A child of this large process would inherit its peak, hence GNU time."""
    words = [str(word).replace("{}", str(source)) for word in command]
    start = time.perf_counter()
    subprocess.run(["time", "-f", "%M", "-o", "peak", *words], cwd=work, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, int((work / "peak").read_text()) / 1024


def folder_of(folder: Path, photos: list[Path]) -> Path:
    folder.mkdir()
    for i, photo in enumerate(photos):
        (folder / f"{i:05}.jpg").symlink_to(photo)
    return folder


def script(name: str, model: Path) -> Command:
    return [sys.executable, Path(__file__).resolve().with_name(name), model, "{}"]


def quantise(ortrun: Path, model: Path, photos: list[Path], work: Path) -> Path:
    int8 = work / f"{model.stem}_int8.onnx"
    calibration = folder_of(work / f"{model.stem}_calibration", photos)
    subprocess.run([ortrun, "optimize", model, "-o", int8, "--int8", "--calibrate", calibration], check=True, stdout=subprocess.DEVNULL)
    return int8


def take_turns(tools: dict[str, Command], source: Path, work: Path, rounds: int) -> dict[str, tuple[float, float]]:
    """Return each tool's median seconds and highest peak."""
    runs = [{tool: measure(c, source, work) for tool, c in random.sample(list(tools.items()), len(tools))} for _ in range(rounds)]
    return {tool: (statistics.median(r[tool][0] for r in runs), max(r[tool][1] for r in runs)) for tool in tools}


def to_openvino(model: Path, calibration: list[Path], work: Path) -> tuple[Path, Path]:
    """Make the float and int8 folders that Ultralytics' exporter would, which itself starts only from a .pt file."""
    import cv2
    import nncf
    import onnx
    import openvino
    from ultralytics.data.augment import LetterBox

    graph = onnx.load(model)
    head = graph.graph.node[-1].name.split("/")[1]
    floats = openvino.convert_model(model)
    inputs = [cv2.dnn.blobFromImage(LetterBox()(image=cv2.imread(str(p))), 1 / 255, swapRB=True) for p in calibration]
    tail = nncf.IgnoredScope(patterns=[f".*{head}/(Add|Sub|Mul|Div).*"], types=["Sigmoid"], validate=False)
    int8 = nncf.quantize(floats, nncf.Dataset(inputs), preset=nncf.QuantizationPreset.MIXED, ignored_scope=tail)
    folders = work / "float_openvino_model", work / "int8_openvino_model"
    for folder, converted in zip(folders, (floats, int8)):
        openvino.save_model(converted, folder / "model.xml", compress_to_fp16=False)
        (folder / "metadata.yaml").write_text(json.dumps({p.key: p.value for p in graph.metadata_props}))
    return folders


def contenders(args: argparse.Namespace, photos: list[Path], work: Path) -> dict[str, Command]:
    def yolo(model: Path) -> Command:
        return [Path(sys.executable).with_name("yolo"), "predict", "task=detect", f"model={model}", "source={}", "save=False"]

    tools = {
        OURS: [args.ortrun, "infer", "-m", args.model, "{}"],
        "ortrun, optimize --int8": [args.ortrun, "infer", "-m", quantise(args.ortrun, args.model, photos[64:], work), "{}"],
        "OpenVINO script": script("openvino_script.py", args.model),
        PLAIN: script("plain.py", args.model),
        "yolo predict": yolo(args.model),
    }
    if args.rust:
        tools["ultralytics-inference (Rust)"] = [args.rust, "predict", "--model", args.model, "--source", "{}", "--iou", "0.7", "--save", "false"]
    if args.all:
        floats, int8 = to_openvino(args.model, photos[64:96], work)
        tools |= {"yolo predict, OpenVINO": yolo(floats), "yolo predict, OpenVINO int8": yolo(int8)}
    return tools


def chart(seconds: dict[str, dict[str, float]]) -> str:
    """A panel of bars for each job: speed as a multiple of the plain script's."""
    tools = sorted(next(iter(seconds.values())), key=lambda tool: not tool.startswith(OURS))
    width, height = 200 + 180 * len(seconds), 64 + 24 * len(tools)
    marks = [f'<rect width="{width}" height="{height}" fill="#fff"/>', f'<text x="10" y="20">Speed, as a multiple of the {PLAIN}\'s</text>']
    marks += [f'<text x="190" y="{73 + 24 * row}" text-anchor="end">{tool}</text>' for row, tool in enumerate(tools)]
    for column, (job, taken) in enumerate(seconds.items()):
        x, best = 200 + 180 * column, min(taken.values())
        marks.append(f'<text x="{x}" y="48" font-weight="bold">{job}</text>')
        for row, tool in enumerate(tools):
            y, length, fill = 60 + 24 * row, 130 * best / taken[tool], "#2563eb" if tool.startswith(OURS) else "#a8b0bd"
            marks.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="17" fill="{fill}"/>')
            marks.append(f'<text x="{x + length + 5:.1f}" y="{y + 13}">{taken[PLAIN] / taken[tool]:.2f}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12" fill="#1f2430">'
    return "\n".join([head, *marks, "</svg>\n"])


def compare(args: argparse.Namespace, work: Path) -> None:
    photos = sorted(args.photos.glob("*.jpg"))
    tools = contenders(args, photos, work)
    jobs = {
        "one photo": photos[0],
        "64 photos": folder_of(work / "small", photos[:64]),
        "512 photos": folder_of(work / "long", (photos * 512)[:512]),
        "24 photos of 12 MP": folder_of(work / "large", [args.large] * 24),
    }
    take_turns(tools, photos[0], work, 1)
    seconds: dict[str, dict[str, float]] = {}
    print("| job | tool | seconds | against ortrun | peak MiB |\n|---|---|---|---|---|")
    for job, source in jobs.items():
        rounds = {"one photo": 2 * args.rounds, "512 photos": max(args.rounds // 3, 1)}.get(job, args.rounds)
        figures = take_turns(tools, source, work, rounds)
        seconds[job] = {tool: taken for tool, (taken, _) in figures.items()}
        for tool, (taken, peak) in figures.items():
            print(f"| {job} | {tool} | {taken:.3f} | {taken / figures[OURS][0]:.2f}x | {peak:.0f} |", flush=True)
    if args.chart:
        args.chart.write_text(chart(seconds))

    report = json.loads(subprocess.check_output([args.ortrun, "bench", args.model, jobs["64 photos"], "--json"]))
    print(f"\nthe pipeline reaches {report['share_of_ceiling']:.1%} of bare runs")
    for count in (5000,) if args.all else ():
        many = folder_of(work / f"many{count}", [photos[i % len(photos)] for i in range(count)])
        print(f"peak for {count} photos: {measure(tools[OURS], many, work)[1]:.0f} MiB", flush=True)


def path(text: str) -> Path:
    return Path(shutil.which(text) or text).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("model", "photos", "large"):
        parser.add_argument(name, type=path)
    parser.add_argument("--ortrun", type=path, default="ortrun")
    parser.add_argument("--rust", type=path, help="the ultralytics-inference program")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--all", action="store_true", help="add yolo predict on OpenVINO, and the memory for 5,000 photos")
    parser.add_argument("--chart", type=Path)
    with tempfile.TemporaryDirectory() as work:
        compare(parser.parse_args(), Path(work))


if __name__ == "__main__":
    main()
