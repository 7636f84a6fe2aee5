#!/usr/bin/env python3
"""Time ortrun's own kernels beside a release without them and beside OpenVINO, for docs/kernels.md.

    bench/kernels.py PHOTOS MODEL.onnx... --before OLD_ORTRUN [--ortrun PATH] [--int8]

Whole processes take turns on 256 photos, and then on one photo with an empty graph cache and
with a full one. Each MODEL is a 640x640 YOLO. Needs GNU time, openvino and opencv-python.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import Command, folder_of, measure, path, quantise, script, take_turns

BEFORE = "the release before"


def has_bfloat16() -> bool:
    asked = "import openvino; print(openvino.Core().get_property('CPU', 'OPTIMIZATION_CAPABILITIES'))"
    return "BF16" in subprocess.check_output([sys.executable, "-c", asked], text=True)


def long_job(args: argparse.Namespace, model: Path, photos: list[Path], work: Path) -> None:
    def infer(program: Path, file: Path, *flags: str) -> Command:
        return [program, "infer", "-m", file, "{}", *flags]

    ours = {"no flag": infer(args.ortrun, model), "--fast": infer(args.ortrun, model, "--fast")}
    if args.int8:
        ours["optimize --int8"] = infer(args.ortrun, quantise(args.ortrun, model, photos[64:], work))
    peers = {BEFORE: infer(args.before, model)}
    for precision in ("bf16", "f32") if has_bfloat16() else ("f32",):
        peers[f"OpenVINO in {precision}"] = [*script("openvino_script.py", model), "--precision", precision]
    take_turns(ours | peers, folder_of(work / "few", photos[:8]), work, 1)
    figures = take_turns(ours | peers, folder_of(work / "photos", (photos * 256)[:256]), work, args.rounds)
    print(f"\n| {model.name}, 256 photos | seconds | peak MiB | {' | '.join(f'against {peer}' for peer in peers)} |")
    print("|---" * (3 + len(peers)) + "|")
    for tool, (seconds, peak) in figures.items():
        print(f"| {tool} | {seconds:.2f} | {peak:.0f} | {' | '.join(f'{figures[peer][0] / seconds:.2f}x' for peer in peers)} |", flush=True)


def one_photo(args: argparse.Namespace, model: Path, photo: Path, work: Path, graphs: Path) -> None:
    runs: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for _ in range(5 * args.rounds):
        for name, program in {"now": args.ortrun, BEFORE: args.before}.items():
            shutil.rmtree(graphs, ignore_errors=True)
            for cache in ("empty", "full"):
                runs.setdefault((cache, name), []).append(measure([program, "infer", "-m", model, "{}"], photo, work))
    print(f"\n| {model.name}, one photo | graph cache | seconds | peak MiB |\n|---|---|---|---|")
    for (cache, name), figures in sorted(runs.items()):
        seconds, peak = map(statistics.median, zip(*figures, strict=True))
        print(f"| {name} | {cache} | {seconds:.3f} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=path)
    parser.add_argument("models", type=path, nargs="+")
    parser.add_argument("--before", type=path, required=True, help="an ortrun from before the kernels")
    parser.add_argument("--ortrun", type=path, default="ortrun")
    parser.add_argument("--int8", action="store_true", help="add each model after optimize --int8")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    photos = sorted(args.photos.glob("*.jpg"))
    # The benchmark empties a cache of its own, so both programs are told where the library is.
    os.environ["ORTRUN_ORT_LIB"] = json.loads(subprocess.check_output([args.ortrun, "doctor", "--json"]))["library"]["path"]
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            os.environ["ORTRUN_CACHE"] = str(work / "cache")
            long_job(args, model, photos, work)
            one_photo(args, model, photos[0], work, work / "cache" / "graphs")


if __name__ == "__main__":
    main()
