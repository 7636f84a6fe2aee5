#!/usr/bin/env python3
"""Make docs/tasks.jpg, the picture that shows the range of tasks.

    draw_tasks.py ORTRUN DATA

DATA is the shared data folder, which has the models. The photos come from
testdata, and each panel is what 'ortrun infer --save' draws. This needs Pillow.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).resolve().parent.parent
SIDE, TITLE, GAP, COLUMNS = 456, 58, 10, 5

# Each view is a file in testdata, and a square in it: left, top and side.
View = tuple[str, int, int, int]
ASTRONAUT: View = ("photos/astronaut.jpg", 0, 0, 512)
FACE: View = ("photos/astronaut.jpg", 115, 10, 220)
CAT: View = ("photos/chelsea.jpg", 80, 0, 300)
EYE: View = ("photos/chelsea.jpg", 100, 45, 152)
COFFEE: View = ("photos/coffee.jpg", 90, 0, 400)
SHAPES: View = ("photos/shapes.jpg", 20, 0, 640)
PAGE: View = ("tasks/page.png", 162, 98, 432)


@dataclass
class Panel:
    title: str
    view: View
    arguments: str  # of infer, with the models' paths relative to DATA
    enlarges: int = 1


PANELS = [
    Panel("detect", SHAPES, "-m demo"),
    Panel("segment", CAT, "-m models/yolo26n-seg_int8.onnx"),
    Panel("pose", ASTRONAUT, "-m models/yolo11n-pose.onnx"),
    Panel("classify", COFFEE, "-m models/shufflenet-v2-12-int8.onnx --top 3"),
    Panel("obb, then text", PAGE, "-m zoo/ppocrv4_det.onnx --then zoo/ppocrv4_rec.onnx"),
    Panel("semantic", ASTRONAUT, "-m models/deeplabv3_nhwc_257.onnx --mean 0.5 --std 0.5"),
    Panel("depth", COFFEE, "-m zoo/tcmonodepth.onnx"),
    Panel("matte", ASTRONAUT, "-m zoo/selfie_segmentation.onnx"),
    Panel("faces, then landmarks", FACE, "-m zoo/yunet_2023mar.onnx --then zoo/pfld_landmarks.onnx"),
    Panel("image (before and after)", EYE, "-m zoo/super_resolution.onnx", enlarges=3),
]


def draw(panel: Panel, ortrun: Path, data: Path) -> Image.Image:
    """Run one model on its view, and return the saved picture."""
    name, left, top, side = panel.view
    photo = Image.open(ROOT / "testdata" / name).convert("RGB").crop((left, top, left + side, top + side))
    photo = photo.resize((SIDE // panel.enlarges,) * 2, Image.Resampling.LANCZOS)
    with tempfile.TemporaryDirectory() as folder:
        photo.save(f"{folder}/photo.png")
        command = [str(ortrun), "infer", *panel.arguments.split(), f"{folder}/photo.png", "--save", f"{folder}/out"]
        subprocess.run(command, cwd=data, check=True, stdout=subprocess.DEVNULL)
        picture = Image.open(f"{folder}/out/photo.png").convert("RGB")
    if panel.enlarges > 1:
        before = photo.resize(picture.size, Image.Resampling.NEAREST)
        picture.paste(before.crop((0, 0, SIDE // 2, SIDE)))
        ImageDraw.Draw(picture).line((SIDE // 2, 0, SIDE // 2, SIDE), "white", 2)
    return picture


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    ortrun, data = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    across, down = SIDE + GAP, SIDE + TITLE
    sheet = Image.new("RGB", (COLUMNS * across + GAP, len(PANELS) // COLUMNS * down + GAP), "#14161a")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(34)
    for i, panel in enumerate(PANELS):
        x, y = GAP + i % COLUMNS * across, i // COLUMNS * down
        pen.text((x + 2, y + TITLE - 14), panel.title, "white", font, anchor="ls")
        sheet.paste(draw(panel, ortrun, data), (x, y + TITLE))
    sheet.save(ROOT / "docs" / "tasks.jpg", quality=75, optimize=True)


if __name__ == "__main__":
    main()
