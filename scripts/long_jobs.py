#!/usr/bin/env python3
"""Hold a built ortrun to its promises about long jobs, at full size.

usage: scripts/long_jobs.py ORTRUN [resume] [list]

resume kills a job 50 times and resumes it, and splits it into shards. list feeds
one a million paths. The default is both. The Go tests do the same in miniature.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PHOTOS = sorted((Path(__file__).resolve().parent.parent / "testdata" / "photos").glob("*.jpg"))
INFER = [os.path.abspath(sys.argv[1]), "infer", "-m", "demo"]
QUIET = subprocess.DEVNULL


def make_inputs(count: int) -> None:
    """Fill in/ with photos, a few bad files and, where ffmpeg is at hand, two short videos."""
    for i in range(count):
        path = Path(f"in/{i % 7}/{i}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        if i % 97:
            path.symlink_to(PHOTOS[i % len(PHOTOS)])
        else:
            path.write_text("<html>")
    if shutil.which("ffmpeg"):
        for clip in "in/2/clip.mp4", "in/5/clip.mp4":
            subprocess.run(["ffmpeg", "-v", "error", "-loop", "1", "-i", PHOTOS[-1], "-frames:v", "10", clip], check=True)


def run(*args: str) -> bytes:
    done = subprocess.run([*INFER, *args], stdout=subprocess.PIPE, stderr=QUIET, check=False)
    assert done.returncode in (0, 3), (args, done.returncode)
    return done.stdout


def labels(folder: str) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("[!.]*.txt")}


def kills(whole: bytes) -> None:
    """Kill each run a random moment after the file passes a random size, so that a busy machine tests as much."""
    args = ["in", "--track", "--save-txt", "got", "-o", "out.jsonl", "--resume"]
    out, chance, sizes = Path("out.jsonl"), random.Random(1), set()
    for size in sorted(chance.sample(range(len(whole) * 9 // 10), 50)):
        job = subprocess.Popen([*INFER, *args], stderr=QUIET)
        while job.poll() is None and not (out.exists() and out.stat().st_size >= size):
            time.sleep(0.002)
        time.sleep(chance.uniform(0, 0.01))
        job.kill()
        assert job.wait() == -9, job.returncode
        sizes.add(out.stat().st_size)
    run(*args)
    assert out.read_bytes() == whole and labels("got") == labels("want")
    print(f"resume: 50 kills, at {len(sizes)} different sizes, end in the records and labels of an unbroken run")


def shards(whole: bytes) -> None:
    parts = [run("in", "--track", "--shard", f"{i}/5").splitlines() for i in range(5)]
    assert sorted(line for part in parts for line in part) == sorted(whole.splitlines())
    print("shards: the same records, split", [len(part) for part in parts])


def long_list(count: int) -> None:
    """One path in a thousand is a photo. The others are missing, so that each is answered quickly."""
    with open("list.txt", "w") as out:
        out.writelines(f"gone/{i}.jpg\n" if i % 1000 else f"{PHOTOS[0]}\n" for i in range(count))
    start = time.monotonic()
    job = subprocess.Popen([*INFER, "--from", "list.txt"], stdout=subprocess.PIPE, stderr=QUIET)
    assert job.stdout and job.stdout.readline()
    first = time.monotonic() - start
    assert 1 + sum(1 for _ in job.stdout) == count
    peak = os.wait4(job.pid, 0)[2].ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(f"list of {count}: first record after {first:.2f} s, peak {peak} MiB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        checks = sys.argv[2:] or ["resume", "list"]
        if "resume" in checks:
            make_inputs(500)
            whole = run("in", "--track", "--save-txt", "want")
            kills(whole)
            shards(whole)
        if "list" in checks:
            long_list(100_000)
            long_list(1_000_000)


if __name__ == "__main__":
    main()
