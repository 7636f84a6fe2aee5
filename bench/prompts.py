#!/usr/bin/env python3
"""Time --prompt beside the zero-shot pipelines of transformers.

    bench/prompts.py PHOTOS [NAME...] [--ortrun PATH] [--rounds N] [--photos N]

Whole processes take turns, after a run that fills every cache, and each figure is the best of the rounds.
In the rows for new prompts, one of the four is in no cache. Needs GNU time, and in this Python: torch and transformers.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from speed import Command, folder_of, measure, path

# name: the repository, and the pipeline's task
MODELS = {
    "siglip_base": ("google/siglip-base-patch16-224", "zero-shot-image-classification"),
    "siglip2_base": ("google/siglip2-base-patch16-224", "zero-shot-image-classification"),
    "owlvit_base": ("google/owlvit-base-patch32", "zero-shot-object-detection"),
}
PROMPTS = ["a person", "a cat", "a cup of coffee", "a bicycle"]

PIPELINE = """
import sys, pathlib, transformers
source = pathlib.Path(sys.argv[3])
run = transformers.pipeline(sys.argv[2], model=sys.argv[1])
for photo in sorted(source.iterdir()) if source.is_dir() else [source]:
    print(run(str(photo), candidate_labels=sys.argv[4:]))
"""


def compare(name: str, args: argparse.Namespace, work: Path) -> None:
    def ortrun(prompts: list[str]) -> Command:
        return [args.ortrun, "infer", "-m", name, "{}", *(f"--prompt={prompt}" for prompt in prompts)]

    photos = sorted(args.folder.glob("*.jpg"))
    jobs = {"one photo": photos[0], f"{args.photos} photos": folder_of(work / name, photos[: args.photos])}
    measure(ortrun(PROMPTS), photos[0], work)
    for job, source in jobs.items():
        runs = []
        for _ in range(args.rounds):
            tools = {
                "ortrun": ortrun(PROMPTS),
                "ortrun, new prompts": ortrun([*PROMPTS[1:], f"a dog {time.time_ns() % 10**6}"]),
                "pipeline": ["env", "HF_HUB_OFFLINE=1", sys.executable, "-c", PIPELINE, *MODELS[name], "{}", *PROMPTS],
            }
            runs.append({tool: measure(command, source, work) for tool, command in tools.items()})
        best = {tool: min(run[tool] for run in runs) for tool in runs[0]}
        for tool, (seconds, peak) in best.items():
            print(f"| {name} | {job} | {tool} | {seconds:.3f} | {seconds / best['ortrun'][0]:.2f}x | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=path, metavar="PHOTOS")
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--ortrun", type=path, default="ortrun")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--photos", type=int, default=16)
    args = parser.parse_args()
    print("| model | job | tool | seconds | against ortrun | peak MiB |\n|---|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as work:
        for name in args.names:
            compare(name, args, Path(work))


if __name__ == "__main__":
    main()
