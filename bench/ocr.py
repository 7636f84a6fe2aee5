"""Read generated pages with ortrun and with rapidocr-onnxruntime, and score and time both.

    python bench/ocr.py ORTRUN DETECTOR.onnx RECOGNISER.onnx FONT.ttf [FONT.ttf ...]

It needs pillow, rapidfuzz and rapidocr-onnxruntime. The pages are receipts, tables, and
prose in one or two columns. They are tilted by up to 10 degrees, and lie in all four
directions. The score is 1 less the edit distance over the number of characters, with
spaces left out. Both tools run as whole processes, in turns, with the same two models.
rapidocr also runs its third model, which turns lines that are upside down.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

VOCABULARY = """the of and to in a was for with that from this each when after before under over parcel invoice
fragile north depot weight serial batch order total express return label keep dry morning driver harbour
customer shipment warehouse arrived counted signed delayed between several yellow garden window quickly"""
WORDS = VOCABULARY.split()
GOODS = ["Apples", "Bread", "Whole milk", "Coffee beans", "Rice", "Olive oil", "Tea", "Green peas", "Butter", "Eggs"]
MARGIN = 60

PEER = """
import sys
from rapidocr_onnxruntime import RapidOCR
engine = RapidOCR(det_model_path=sys.argv[1], rec_model_path=sys.argv[2])
print("\\f".join(" ".join(line[1] for line in engine(page)[0] or []) for page in sys.argv[3:]))
"""

# A cell is a piece of text, its column and row in pixels, and its anchor. Lists of them are in reading order.
Cell = tuple[str, int, int, str]


def price(rng: random.Random) -> str:
    return f"{rng.randrange(100)}.{rng.randrange(100):02}"


def receipt(rng: random.Random, size: int) -> list[Cell]:
    width, pitch = size * rng.randrange(16, 30), int(size * rng.uniform(1.4, 1.9))
    cells = [(f"Receipt {rng.randrange(10000)}", width // 2, 0, "ma")]
    for row in range(2, rng.randrange(8, 20)):
        cells += [(rng.choice(GOODS), 0, row * pitch, "la"), (price(rng), width, row * pitch, "ra")]
    return cells


def table(rng: random.Random, size: int) -> list[Cell]:
    pitch, cells = int(size * rng.uniform(1.5, 2)), []
    for y in range(0, pitch * rng.randrange(6, 14), pitch):
        words = " ".join(rng.sample(WORDS, 3)).capitalize()
        cells += [(words, 0, y, "la"), (str(rng.randrange(10, 9999)), 24 * size, y, "ra"), (price(rng), 32 * size, y, "ra")]
    return cells


def prose(rng: random.Random, size: int, columns: int = 1) -> list[Cell]:
    letters, pitch = rng.randrange(28, 40) if columns > 1 else 60, int(size * rng.uniform(1.3, 1.6))
    step = int(size * (0.62 * letters + 2))
    cells = [(" ".join(rng.sample(WORDS, 4)).title(), columns * step // 2, 0, "ma")]
    for column in range(columns):
        paragraphs = [" ".join(rng.choices(WORDS, k=rng.randrange(15, 35))).capitalize() + "." for _ in range(3)]
        lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, letters)]
        cells += [(line, column * step, (row + 2) * pitch, "la") for row, line in enumerate(lines)]
    return cells


LAYOUTS: list[Callable[[random.Random, int], list[Cell]]] = [receipt, lambda rng, size: prose(rng, size, 2), table, prose, receipt]


def draw_page(path: Path, number: int, font_file: str, rng: random.Random, upright: bool) -> str:
    """Save a page, and return its text."""
    font = ImageFont.truetype(font_file, rng.randrange(20, 30))
    cells = LAYOUTS[number % len(LAYOUTS)](rng, int(font.size))
    right = max(x + font.getbbox(text, anchor=anchor)[2] for text, x, _, anchor in cells)
    bottom = max(y for _, _, y, _ in cells) + font.size
    page = Image.new("L", (int(right) + 2 * MARGIN, int(bottom) + 2 * MARGIN), 250)
    for text, x, y, anchor in cells:
        ImageDraw.Draw(page).text((x + MARGIN, y + MARGIN), text, fill=20, font=font, anchor=anchor)
    angle = rng.uniform(-10, 10) + 90 * (number % 4)
    page.rotate(0 if upright else angle, Image.Resampling.BICUBIC, expand=True, fillcolor=250).save(path)
    return "".join(text for text, *_ in cells)


def timed(command: list[str]) -> tuple[float, list[str]]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - start, output.split("\f")


def errors(truth: str, reading: str) -> int:
    return Levenshtein.distance("".join(truth.split()), "".join(reading.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("ortrun", "detector", "recogniser"):
        parser.add_argument(name)
    parser.add_argument("fonts", nargs="+")
    parser.add_argument("--pages", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--upright", action="store_true", help="neither tilt nor turn the pages")
    args = parser.parse_args()

    rng = random.Random(args.seed)
    tools = {
        "ortrun": [args.ortrun, "infer", "-m", args.detector, "--then", args.recogniser, "--format", "text"],
        "rapidocr": [sys.executable, "-c", PEER, args.detector, args.recogniser],
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{page:03}.png") for page in range(args.pages)]
        truths = [draw_page(path, number, rng.choice(args.fonts), rng, args.upright) for number, path in enumerate(paths)]
        rounds = [{name: timed([*tool, *map(str, paths)]) for name, tool in tools.items()} for _ in range(args.rounds)]

    characters = sum(errors(truth, "") for truth in truths)
    for name in tools:
        wrong = sum(errors(truth, reading) for truth, reading in zip(truths, rounds[0][name][1], strict=True))
        seconds = statistics.median(results[name][0] for results in rounds)
        print(f"{name}: {1 - wrong / characters:.2%} of {characters} characters, {seconds:.1f} s for {args.pages} pages")


if __name__ == "__main__":
    main()
