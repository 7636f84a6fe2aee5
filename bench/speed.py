#!/usr/bin/env python3
"""Time `ortrun infer` beside its peers, as whole processes that take turns.

    bench/speed.py MODEL.onnx PHOTOS LARGE.jpg [--ortrun PATH] [--rust PATH] [--chart FILE.svg]

MODEL has Ultralytics' metadata, PHOTOS holds 128 photos, and LARGE is one of 12 MP.
Each figure is the median of the rounds, each in a shuffled order, after a run that fills every cache.
Needs GNU time, and in this Python: ultralytics, onnx, onnxruntime, openvino, nncf.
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

Command = list[Any]  # with "{}" where the source goes
PLAIN, OURS = "plain Python script", "ortrun"


def measure(command: Command, source: Path, work: Path) -> tuple[float, float]:
    """Return one run's seconds and peak MiB. A child of this large process would inherit its peak, hence GNU time."""
    words = [str(word).replace("{}", str(source)) for word in command]
    start = time.perf_counter()
    subprocess.run(["time", "-f", "%M", "-o", "peak", *words], cwd=work, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, int((work / "peak").read_text()) / 1024


def folder_of(path: Path, photos: list[Path]) -> Path:
    path.mkdir()
    for i, photo in enumerate(photos):
        (path / f"{i:05}.jpg").symlink_to(photo)
    return path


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
        PLAIN: [sys.executable, Path(__file__).resolve().with_name("plain.py"), args.model, "{}"],
        "yolo predict": yolo(args.model),
    }
    if args.rust:
        tools["ultralytics-inference (Rust)"] = [args.rust, "predict", "--model", args.model, "--source", "{}", "--iou", "0.7", "--save", "false"]
    if not args.quick:
        floats, int8 = to_openvino(args.model, photos[64:96], work)
        tools |= {"yolo predict, OpenVINO": yolo(floats), "yolo predict, OpenVINO int8": yolo(int8)}
        optimise = [args.ortrun, "optimize", args.model, "-o", work / "int8.onnx", "--int8", "--calibrate", folder_of(work / "calibration", photos[64:])]
        subprocess.run(optimise, check=True, stdout=subprocess.DEVNULL)
        tools["ortrun, optimize --int8"] = [args.ortrun, "infer", "-m", work / "int8.onnx", "{}"]
    return tools


def chart(seconds: dict[str, dict[str, float]]) -> str:
    """A panel of bars for each job: speed as a multiple of the plain script's."""
    tools = sorted(next(iter(seconds.values())), key=lambda tool: not tool.startswith(OURS))
    width, height = 200 + 220 * len(seconds), 64 + 24 * len(tools)
    marks = [f'<rect width="{width}" height="{height}" fill="#fff"/>', f'<text x="10" y="20">Speed, as a multiple of the {PLAIN}\'s</text>']
    marks += [f'<text x="190" y="{73 + 24 * row}" text-anchor="end">{tool}</text>' for row, tool in enumerate(tools)]
    for column, (job, taken) in enumerate(seconds.items()):
        x, best = 200 + 220 * column, min(taken.values())
        marks.append(f'<text x="{x}" y="48" font-weight="bold">{job}</text>')
        for row, tool in enumerate(tools):
            y, length, fill = 60 + 24 * row, 160 * best / taken[tool], "#2563eb" if tool.startswith(OURS) else "#a8b0bd"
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
        "24 photos of 12 MP": folder_of(work / "large", [args.large] * 24),
    }
    for command in tools.values():
        for source in (photos[0], jobs["64 photos"]):
            measure(command, source, work)
    seconds: dict[str, dict[str, float]] = {}
    print("| job | tool | seconds | against ortrun | peak MiB |\n|---|---|---|---|---|")
    for job, source in jobs.items():
        rounds = [{tool: measure(c, source, work) for tool, c in random.sample(list(tools.items()), len(tools))} for _ in range(args.rounds * (1 if source.is_dir() else 2))]
        taken = seconds[job] = {tool: statistics.median(r[tool][0] for r in rounds) for tool in tools}
        for tool in tools:
            print(f"| {job} | {tool} | {taken[tool]:.3f} | {taken[tool] / taken[OURS]:.2f}x | {max(r[tool][1] for r in rounds):.0f} |", flush=True)
    if args.chart:
        args.chart.write_text(chart(seconds))

    report = json.loads(subprocess.check_output([args.ortrun, "bench", args.model, jobs["64 photos"], "--json"]))
    print(f"\nthe pipeline reaches {report['share_of_ceiling']:.1%} of bare runs")
    for count in () if args.quick else (500, 5000):
        many = folder_of(work / f"many{count}", [photos[i % len(photos)] for i in range(count)])
        print(f"peak for {count} photos: {measure(tools[OURS], many, work)[1]:.0f} MiB", flush=True)


def main() -> None:
    def path(text: str) -> Path:
        return Path(shutil.which(text) or text).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("model", "photos", "large"):
        parser.add_argument(name, type=path)
    parser.add_argument("--ortrun", type=path, default="ortrun")
    parser.add_argument("--rust", type=path, help="the ultralytics-inference program")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="leave out OpenVINO, int8 and the 5,000 photos")
    parser.add_argument("--chart", type=Path)
    with tempfile.TemporaryDirectory() as work:
        compare(parser.parse_args(), Path(work))


if __name__ == "__main__":
    main()
