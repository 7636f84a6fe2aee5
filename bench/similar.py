#!/usr/bin/env python3
"""Time `ortrun similar` beside NumPy's matrix product, as whole processes.

    bench/similar.py [--ortrun PATH] [--vectors 100000] [--values 512]

The vectors are random, and one in a hundred is a noisy copy of another. It exits 1
if the groups differ from NumPy's pairs. It needs NumPy and GNU time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def print_pairs(path: Path, threshold: float) -> None:
    """The peer: each block of rows is multiplied with the rows from there on."""
    vectors = np.load(path)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = []
    for start in range(0, len(vectors), 512):
        passed = vectors[start : start + 512] @ vectors[start:].T >= threshold
        rows, columns = np.divmod(np.flatnonzero(passed), passed.shape[1])
        pairs += [[start + int(i), start + int(j)] for i, j in zip(rows, columns) if i < j]
    print(json.dumps(pairs))


def write_inputs(work: Path, count: int, values: int) -> None:
    random = np.random.default_rng(0)
    vectors = random.standard_normal((count, values), np.float32)
    copies, originals = random.permutation(count)[: count // 100 * 2].reshape(2, -1)
    vectors[copies] = vectors[originals] + 0.3 * vectors[copies]
    np.save(work / "matrix.npy", vectors)
    with (work / "records.jsonl").open("w") as records:
        numbers = ",".join(["%.8g"] * values)
        for row, vector in enumerate(vectors):
            print(f'{{"source":"{row}.jpg","embedding":[{numbers % tuple(vector.tolist())}]}}', file=records)


def measure(job: str, work: Path, *command: Any) -> Any:
    output = subprocess.check_output(["time", "-f", "%e %M", "-o", work / "usage", *command])
    seconds, kib = (work / "usage").read_text().split()
    print(f"| {job} | {float(seconds):.1f} | {int(kib) / 1024:.0f} |", flush=True)
    return json.loads(output)


def compare(args: argparse.Namespace, work: Path) -> bool:
    write_inputs(work, args.vectors, args.values)
    matrix, records = work / "matrix.npy", work / "records.jsonl"
    similar = [args.ortrun, "similar", "--json"]
    print("| job | seconds | peak MiB |\n|---|---|---|")
    want = measure("NumPy, pairs at 0.9, from .npy", work, sys.executable, __file__, "--peer", matrix)
    same = True
    for threshold in ("0.9", "0.5"):
        groups = measure(f"groups at {threshold}, from .npy", work, *similar, matrix, "--threshold", threshold)["groups"]
        same = same and [[member["row"] for member in group["members"]] for group in groups] == want
    measure("groups at 0.9, from JSON Lines", work, *similar, records, "--threshold", "0.9")
    np.save(work / "query.npy", np.load(matrix, mmap_mode="r")[:1])
    measure("one query, from .npy", work, *similar, matrix, "--query", work / "query.npy")
    measure("one query, from JSON Lines", work, *similar, records, "--query", "0.jpg")
    print(f"\nthe groups are NumPy's {len(want)} pairs: {same}")
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ortrun", default="ortrun")
    parser.add_argument("--vectors", type=int, default=100_000)
    parser.add_argument("--values", type=int, default=512)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        print_pairs(args.peer, 0.9)
        return
    with tempfile.TemporaryDirectory() as work:
        sys.exit(0 if compare(args, Path(work)) else 1)


if __name__ == "__main__":
    main()
