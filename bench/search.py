#!/usr/bin/env python3
"""Hold `ortrun search` and `--examples` against transformers and scikit-learn.

    bench/search.py ranks PHOTOS         the ranking for ten queries, and then the time of a new query
    bench/search.py library [--files N]  time and memory for a large index, made by a small model with 768 values
    bench/search.py examples COCO.json PHOTOS    DINOv2 with 20 crops of each of five classes

It exits 1 if ortrun ranks otherwise, or is more than two points less accurate. It needs Linux.
"""

import argparse
import collections
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SIGLIP = "google/siglip-base-patch16-224"
COST = "{:.2f} s, {:.2f} s of CPU, {:.0f} MiB"
QUERIES = [
    "a dog on a beach", "a cat on a laptop", "a man skiing", "pizza", "an empty kitchen", "A red STOP sign.",
    "people playing baseball", "a bathroom with a white toilet", "animals in a field", "a bus in a city street",
]  # fmt: skip

# The peer has its embeddings ready, and loads only the text tower.
PEER = f"""
import sys, numpy, torch, transformers
tokens = transformers.AutoTokenizer.from_pretrained("{SIGLIP}")([sys.argv[1]], padding="max_length", return_tensors="pt")
with torch.inference_mode():
    text = transformers.SiglipTextModel.from_pretrained("{SIGLIP}")(tokens.input_ids).pooler_output[0].numpy()
print(numpy.argsort(-numpy.load(sys.argv[2]) @ text)[:10])
"""


def measure(*command: str) -> tuple[float, float, float]:
    """Return a command's seconds, those of all cores together, and its peak memory in MiB."""
    start = time.perf_counter()
    timed = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *command], check=True, capture_output=True, text=True)
    user, system, memory = map(float, timed.stderr.split()[-3:])
    return time.perf_counter() - start, user + system, memory / 1024


def ranks(args: argparse.Namespace) -> bool:
    sys.path.pop(0)  # kernels.py in this folder would hide a package that transformers uses
    import torch
    import transformers
    from PIL import Image

    photos = sorted(str(path) for path in args.photos.iterdir())
    model = transformers.AutoModel.from_pretrained(SIGLIP)
    processor = transformers.AutoProcessor.from_pretrained(SIGLIP)
    # Its other backend resizes with torchvision, whose pixels differ from Pillow's in the last bit.
    processor.image_processor = transformers.AutoImageProcessor.from_pretrained(SIGLIP, backend="pil")
    with torch.inference_mode():
        pictures = [Image.open(photo).convert("RGB") for photo in photos]
        out = model(**processor(text=QUERIES, images=pictures, padding="max_length", return_tensors="pt"))
    np.save(args.work / "photos.npy", out.image_embeds.numpy())
    agrees = True
    for query, cosines in zip(QUERIES, (out.text_embeds @ out.image_embeds.T).numpy()):
        found = subprocess.check_output([args.ortrun, "search", query, args.photos, "--json", "--top", str(len(photos))])
        matches = json.loads(found)["queries"][0]["matches"]
        theirs = np.array([cosines[photos.index(match["source"])] for match in matches])
        error = np.abs(theirs - [match["similarity"] for match in matches]).max()
        same = theirs == np.sort(cosines)[::-1]
        print(f"{query:32} {same.sum()} of {len(photos)} places and {same[:10].sum()} of the first 10 agree; scores within {error:.1e}")
        agrees = agrees and same[:10].all() and error < 1e-3
    time_new_words(args)
    return agrees


def time_new_words(args: argparse.Namespace) -> None:
    for name, command in [
        ("ortrun", lambda words: measure(args.ortrun, "search", words, str(args.photos))),
        ("transformers", lambda words: measure(sys.executable, "-c", PEER, words, str(args.work / "photos.npy"))),
    ]:
        print(f"new words, {name}:", COST.format(*min(command(f"{random.randrange(10**9)} dogs") for _ in range(3))))


def library(args: argparse.Namespace) -> bool:
    import onnx
    from PIL import Image

    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        pixels (float[1, 3, 16, 16] images) => (float[1, 768] embedding) { embedding = Flatten(images) }""")
    onnx.helper.set_model_props(model, {"ortrun_spec": '{"task": "embed", "resize": "stretch", "scale": 255, "mean": 0.5, "std": 0.5}'})
    onnx.save(model, args.work / "pixels.onnx")
    noise = np.random.default_rng(0)

    def add_picture(name: str) -> str:
        path = args.work / "library" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise.integers(0, 256, (16, 16, 3), np.uint8)).save(path)
        return str(path)

    query = add_picture("query.bmp")
    for i in range(1, args.files):
        add_picture(f"{i // 200}/{i}.bmp")
    os.environ["ORTRUN_MODEL"] = str(args.work / "pixels.onnx")
    search = [args.ortrun, "search", query, str(args.work / "library")]
    print("first search:", COST.format(*measure(*search)))
    print("second search:", COST.format(*min(measure(*search) for _ in range(3))))
    add_picture("new.bmp")
    print("with a new file:", COST.format(*measure(*search)))
    return True


def examples(args: argparse.Namespace) -> bool:
    from PIL import Image
    from sklearn.linear_model import LogisticRegression

    coco = json.loads(args.annotations.read_text())
    files = {image["id"]: image["file_name"] for image in coco["images"]}
    objects = collections.defaultdict(list)
    for a in coco["annotations"]:
        if min(a["bbox"][2:]) >= 2 and not a.get("iscrowd"):
            objects[a["category_id"]].append(a)
    for category in sorted(objects, key=lambda c: -len(objects[c]))[:5]:
        random.Random(args.seed).shuffle(objects[category])
        for i, a in enumerate(objects[category]):
            x, y, width, height = a["bbox"]
            path = args.work / ("examples" if i < 20 else "others") / str(category) / f"{a['id']}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.open(args.photos / files[a["image_id"]]).convert("RGB").crop((x, y, x + width, y + height)).save(path)

    def infer(folder: str, *flags: str) -> tuple[list[dict], list[str]]:
        out = subprocess.check_output([args.ortrun, "infer", "-m", "hf:facebook/dinov2-small", args.work / folder, *flags])
        records = [json.loads(line) for line in out.splitlines()]
        return records, [Path(record["source"]).parent.name for record in records]

    (given, given_classes), (others, truth) = infer("examples"), infer("others")
    regression = LogisticRegression(max_iter=1000).fit([r["embedding"] for r in given], given_classes)
    theirs = 100 * regression.score([r["embedding"] for r in others], truth)
    answers, _ = infer("others", "--examples", str(args.work / "examples"))
    ours = 100 * statistics.mean(r["classes"][0]["name"] == name for r, name in zip(answers, truth))
    print(f"{len(truth)} other crops: ortrun {ours:.1f}%, logistic regression {theirs:.1f}%")
    compare_methods(np.array([r["embedding"] for r in given + others]), np.array(given_classes + truth))
    return ours >= theirs - 2


def compare_methods(embeddings: np.ndarray, classes: np.ndarray) -> None:
    """Print the accuracy that each method has in scikit-learn, as a mean over the classes and over random draws."""
    from sklearn.linear_model import LogisticRegression, RidgeClassifier
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.neighbors import KNeighborsClassifier

    draw = np.random.default_rng(0)
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    for counts in ([20] * 5, [20, 20, 10, 4, 2]):
        scores = collections.defaultdict(list)
        for _ in range(20):
            members = [draw.permutation(np.flatnonzero(classes == name)) for name in np.unique(classes)]
            given = np.concatenate([rows[:count] for rows, count in zip(members, draw.permutation(counts))])
            others = np.setdiff1d(np.arange(len(classes)), given)
            for name, method, values in [
                ("ridge", RidgeClassifier(units[given].var(axis=0).sum(), class_weight="balanced"), units),
                ("logistic regression", LogisticRegression(max_iter=1000, class_weight="balanced"), embeddings),
                ("nearest neighbour", KNeighborsClassifier(1), units),
            ]:
                answers = method.fit(values[given], classes[given]).predict(values[others])
                scores[name].append(balanced_accuracy_score(classes[others], answers))
        print(counts, ", ".join(f"{name} {statistics.mean(each):.1%}" for name, each in scores.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ortrun", default="ortrun")
    commands = parser.add_subparsers(required=True)
    parsers = {job: commands.add_parser(job.__name__) for job in (ranks, library, examples)}
    for job, command in parsers.items():
        command.set_defaults(job=job)
    parsers[ranks].add_argument("photos", type=Path)
    parsers[library].add_argument("--files", type=int, default=100_000)
    parsers[examples].add_argument("annotations", type=Path)
    parsers[examples].add_argument("photos", type=Path)
    parsers[examples].add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        args.work = Path(work)
        sys.exit(0 if args.job(args) else 1)


if __name__ == "__main__":
    main()
