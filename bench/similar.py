#!/usr/bin/env python3
"""Measure `ortrun similar` on random vectors, beside a NumPy search of every pair.

    bench/similar.py [--vectors 100000] [--values 512] [--records]

One vector in a hundred has a near copy. It exits 1 unless every search for groups
finds exactly those pairs. It needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

COPY_EVERY = 100


def write_vectors(args: argparse.Namespace) -> None:
    """Write the set and a query. Rows 1, 101, 201 and so on are near copies of the row before."""
    random = np.random.default_rng(0)
    vectors = random.standard_normal((args.vectors, args.values), np.float32)
    copies = vectors[1::COPY_EVERY]
    copies[:] = vectors[::COPY_EVERY][: len(copies)] + 0.2 * copies
    np.save("set.npy", vectors)
    np.save("query.npy", vectors[0])
    if args.records:
        with open("set.jsonl", "w") as records:
            for row, vector in enumerate(vectors):
                print(json.dumps({"source": f"{row}.jpg", "embedding": vector.astype(float).round(6).tolist()}), file=records)


def search_with_numpy() -> None:
    vectors = np.load("set.npy")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    block = 512
    groups = []
    for start in range(0, len(vectors), block):
        cosines = vectors[start : start + block] @ vectors[start:].T
        rows, columns = np.divmod(np.flatnonzero(cosines >= 0.9), cosines.shape[1])
        groups += [{"members": [{"row": start + int(i)}, {"row": start + int(j)}]} for i, j in zip(rows, columns) if i < j]
    json.dump({"groups": groups}, sys.stdout)


def measure(name: str, command: list[str], folder: str) -> Any:
    """Print a row of the table, and return the command's JSON."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    print(f"| {name} | {time.perf_counter() - start:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)
    return json.loads(answer)


def row_of(member: dict[str, Any]) -> int:
    return member["row"] if "row" in member else int(Path(member["source"]).stem)


def compare(args: argparse.Namespace) -> bool:
    # Each step is a process of its own, since a child's peak memory starts at its parent's.
    step = [sys.executable, str(Path(__file__).resolve()), *sys.argv[1:], "--step"]
    similar = [args.ortrun, "similar", "--json"]
    searches = {
        "one query": [*similar, "set.npy", "--query", "query.npy"],
        "groups at 0.9": [*similar, "set.npy"],
        "groups at 0.5": [*similar, "set.npy", "--threshold", "0.5"],
        "groups at 0.9, by NumPy": [*step, "numpy"],
    }
    if args.records:
        searches["groups at 0.9, from JSON Lines"] = [*similar, "set.jsonl"]
    planted = [[row - 1, row] for row in range(1, args.vectors, COPY_EVERY)]
    right = True
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*step, "write"], cwd=folder, check=True)
        print("| search | seconds | CPU seconds | peak MiB |\n|---|---|---|---|")
        for name, command in searches.items():
            answer = measure(name, command, folder)
            if "groups" in answer:
                right = right and [[row_of(member) for member in group["members"]] for group in answer["groups"]] == planted
    print(f"\nevery search for groups found exactly the {len(planted)} pairs: {right}")
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ortrun", default="ortrun")
    parser.add_argument("--vectors", type=int, default=100_000)
    parser.add_argument("--values", type=int, default=512)
    parser.add_argument("--records", action="store_true", help="also read the vectors from JSON Lines")
    parser.add_argument("--step", choices=["write", "numpy"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.step == "write":
        write_vectors(args)
    elif args.step == "numpy":
        search_with_numpy()
    else:
        sys.exit(0 if compare(args) else 1)


if __name__ == "__main__":
    main()
