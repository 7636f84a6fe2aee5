#!/usr/bin/env python3
"""Check ortrun's answers on an NVIDIA card, and time it there beside two peers.

    bench/gpu.py MODEL.onnx PHOTOS [--device cuda] [--ortrun PATH]

MODEL is a YOLOv8 or YOLO11 detector. Export it with dynamic=True, or pass it through
`ortrun optimize`, so that it takes batches. PHOTOS is a folder of JPEG files.

Run `ortrun setup --device cuda` first. This Python needs onnx, opencv-python and onnxruntime-gpu
(onnxruntime will do for --device cpu). The script uses no network. It exits 1 if the card's
detections differ from the CPU's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

os.environ.update(ORTRUN_OFFLINE="1", ORT_DISABLE_TELEMETRY="1")

import numpy as np
import onnx
import onnx.parser
import onnxruntime

Command = list[Any]  # the photos' folder goes in place of FOLDER
FOLDER = "{folder}"


def run(command: Command, folder: Path | None = None, cores: int = 0) -> str:
    """Return a command's stdout. cores, if it is not 0, limits ortrun to that many."""
    words = [str(folder if word == FOLDER else word) for word in command]
    limit = {"GOMAXPROCS": str(cores)} if cores else {}
    done = subprocess.run(words, env=os.environ | limit, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def link_photos(folder: Path, photos: list[Path], count: int) -> Path:
    folder.mkdir()
    for i, photo in enumerate(islice(cycle(photos), count)):
        (folder / f"{i:06}.jpg").symlink_to(photo)
    return folder


def rate(command: Command, short: Path, long: Path, cores: int = 0) -> float:
    """Return images per second. The time of a short job is subtracted, which removes the start-up."""
    seconds, images = [], []
    for folder in (short, short, long):  # the first run fills the caches
        start = time.perf_counter()
        images.append(len(run(command, folder, cores).splitlines()))
        seconds.append(time.perf_counter() - start)
    if seconds[2] <= seconds[1]:
        sys.exit("the job is too short to time; raise --images")
    return (images[2] - images[1]) / (seconds[2] - seconds[1])


def bare_rate(model: Path, provider: str, index: int, shape: list[int], images: int) -> float:
    """Return the images per second of batched runs alone, with the copies to and from the card."""
    options = {} if provider.startswith("CPU") else {"device_id": index}
    session = onnxruntime.InferenceSession(model, providers=[(provider, options)])
    if provider not in session.get_providers():
        sys.exit(f"this Python's onnxruntime cannot use {provider}; install onnxruntime-gpu")
    port = session.get_inputs()[0]
    feed = {port.name: np.random.default_rng(0).random(shape).astype(np.float16 if "float16" in port.type else np.float32)}
    for _ in range(2):
        session.run(None, feed)
    runs = max(images // shape[0], 1)
    start = time.perf_counter()
    for _ in range(runs):
        session.run(None, feed)
    return runs * shape[0] / (time.perf_counter() - start)


def save_idle_model(path: Path, height: int, width: int) -> None:
    """Save a classifier that reads two pixels, so that its job is only decoding and preprocessing."""
    text = f"""<ir_version: 8, opset_import: ["" : 17]> idle (float[1,3,{height},{width}] x) => (float[1,2] y)
        <int64[2] first = {{0, 1}}> {{ flat = Flatten (x) \n y = Gather <axis = 1> (flat, first) }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    path.with_suffix(".ortrun.json").write_text(json.dumps({"resize": "letterbox", "filter": "linear", "scale": 255}))


def agrees(ortrun: str, on_cpu: Command, on_device: Command, work: Path, folder: Path) -> bool:
    results = work / "cpu.jsonl", work / "device.jsonl"
    for command, path in zip((on_cpu, on_device), results):
        path.write_text(run(command, folder))
    if '"box"' not in results[0].read_text():
        sys.exit("the model finds nothing in these photos, so there is nothing to compare")
    return subprocess.run([ortrun, "diff", *map(str, results)], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N, tensorrt or cpu; with tensorrt the peers use CUDA")
    parser.add_argument("--ortrun", default="ortrun")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--images", type=int, help="the images in each timed job (default 2048, or 64 on the CPU)")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    kind, _, index = args.device.partition(":")
    provider = "CPUExecutionProvider" if kind == "cpu" else "CUDAExecutionProvider"
    images = args.images or (64 if kind == "cpu" else 2048)
    photos = sorted(path.resolve() for path in args.photos.iterdir() if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        sys.exit(f"{args.photos} holds no JPEG files")

    report = json.loads(run([args.ortrun, "inspect", args.model, "--json"]))
    if report["infer"].get("family") != "yolov8" or report["infer"]["task"] != "detect":
        sys.exit("the plain script needs a YOLOv8 or YOLO11 detector with no NMS in its graph")
    height, width = next(setting["value"] for setting in report["infer"]["settings"] if setting["key"] == "imgsz")
    declared = report["inputs"][0]["shape"][0]
    batch = declared if isinstance(declared, int) else args.batch
    doctor = run([args.ortrun, "doctor", "--json"])
    print(run([args.ortrun, "doctor"]))
    print(f"{args.model.name} on {args.device}, in batches of {batch} at {height}x{width}; Python has ONNX Runtime {onnxruntime.__version__}\n")

    with tempfile.TemporaryDirectory() as temp:
        work = Path(temp)
        sample = link_photos(work / "sample", photos, min(len(photos), images, 128))
        short = link_photos(work / "short", photos, 2 * batch)
        long = link_photos(work / "long", photos, 2 * batch + images)
        infer = [args.ortrun, "infer", "--format", "jsonl", FOLDER, "-m"]
        on_cpu = [*infer, args.model, "--fixed-shape"]
        on_device = [*on_cpu, "--device", args.device, "--batch", batch]

        print(f"Detections on {args.device} against the CPU's, at the same input size:")
        same = agrees(args.ortrun, on_cpu, on_device, work, sample)

        save_idle_model(work / "idle.onnx", height, width)
        plain = rate([sys.executable, Path(__file__).resolve().with_name("plain.py"), args.model, FOLDER, provider], short, long)
        bare = bare_rate(args.model, provider, int(index or 0), [batch, 3, height, width], images)
        print(f"\nImages per second:\n  plain script       {plain:8.1f}\n  bare batched runs  {bare:8.1f}\n")

        # Decoding is far quicker than a model on the CPU, so it gets a longer job.
        longest = link_photos(work / "longest", photos, max(2 * batch + images, 512))
        all_cores = json.loads(doctor)["threads"]
        print("  cores    ortrun  decoding alone  ortrun/plain  ortrun/ceiling")
        for cores in sorted({min(2**power, all_cores) for power in range(all_cores.bit_length() + 1)}):
            ours = rate(on_device, short, long, cores)
            decoding = rate([*infer, work / "idle.onnx"], short, longest, cores)
            print(f"  {cores:5} {ours:9.1f} {decoding:15.1f} {ours / plain:12.2f}x {ours / min(bare, decoding):15.0%}")
        print("\nThe ceiling is the lower of the bare runs and decoding alone.")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
