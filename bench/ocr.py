"""Read generated pages with ortrun and with rapidocr-onnxruntime, and time both.

    python bench/ocr.py ORTRUN DETECTOR.onnx RECOGNISER.onnx FONT.ttf

It needs pillow and rapidocr-onnxruntime. Every page has ten lines, and half of the
lines are tilted by up to 20 degrees. Both tools run as whole processes, in turns,
with the same two models. rapidocr's third model, which turns upside-down lines, is
switched off.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

VOCABULARY = "parcel invoice fragile north depot weight serial batch order total express return label keep dry"
WORDS = VOCABULARY.split()

PEER = """
import json, sys
from rapidocr_onnxruntime import RapidOCR
engine = RapidOCR(det_model_path=sys.argv[1], rec_model_path=sys.argv[2], use_cls=False)
for page in sys.argv[3:]:
    print(json.dumps([line[1] for line in engine(page)[0] or []]))
"""


def draw_page(path: Path, font_file: str, rng: random.Random) -> list[str]:
    """Save a page of two columns, and return its lines."""
    page = Image.new("L", (1100, 1000), 250)
    lines = []
    for place in range(10):
        line = f"{rng.choice(WORDS).title()} {rng.choice(WORDS)} {rng.randrange(100, 99999)}"
        font = ImageFont.truetype(font_file, rng.randrange(22, 36))
        ink = Image.new("L", (550, 200), 0)
        ImageDraw.Draw(ink).text((275, 100), line, fill=255, font=font, anchor="mm")
        angle = rng.uniform(-20, 20) if rng.random() < 0.5 else 0
        page.paste(20, (550 * (place % 2), 200 * (place // 2)), ink.rotate(angle, Image.Resampling.BICUBIC))
        lines.append(line)
    page.convert("RGB").save(path)
    return lines


def timed(command: list[str]) -> tuple[float, list[str]]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - start, output.splitlines()


def common(a: list[list[str]], b: list[list[str]], spaces: bool) -> int:
    """Count the lines that two readings of the same pages share."""

    def bag(lines: list[str]) -> Counter[str]:
        return Counter(line if spaces else line.replace(" ", "") for line in lines)

    return sum((bag(x) & bag(y)).total() for x, y in zip(a, b, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("ortrun", "detector", "recogniser", "font"):
        parser.add_argument(name)
    parser.add_argument("--pages", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{page:03}.png") for page in range(args.pages)]
        truth = [draw_page(path, args.font, rng) for path in paths]
        for count in (1, args.pages):
            pages = [str(path) for path in paths[:count]]
            our_times, peer_times = [], []
            for _ in range(args.rounds):
                seconds, records = timed([args.ortrun, "infer", "-m", args.detector, "--then", args.recogniser, *pages])
                our_times.append(seconds)
                seconds, readings = timed([sys.executable, "-c", PEER, args.detector, args.recogniser, *pages])
                peer_times.append(seconds)
            our_time, peer_time = statistics.median(our_times), statistics.median(peer_times)
            print(f"{count} pages: ortrun {our_time:.2f} s, rapidocr {peer_time:.2f} s, {peer_time / our_time:.2f}x")

    ours = [[found["then"]["text"] for found in json.loads(record)["detections"]] for record in records]
    peer = [json.loads(reading) for reading in readings]
    total = sum(map(len, truth))
    for title, a, b in (("ortrun is right", ours, truth), ("rapidocr is right", peer, truth), ("they agree", ours, peer)):
        print(f"{title} on {common(a, b, True)} of {total} lines, and on {common(a, b, False)} if spaces are ignored")


if __name__ == "__main__":
    main()
