"""Generated pictures of circles, squares and triangles, with their boxes.

Run alone, it writes the sample picture:  python scenes.py shapes.jpg
"""

import sys

import cv2
import numpy as np

NAMES = ["circle", "square", "triangle"]
CORNERS = [64, 4, 3]
LETTERBOX_GREY = 114


def outline(kind: int, x: float, y: float, radius: float, turn: float) -> np.ndarray:
    """Return the corners of a regular shape, in pixels."""
    angles = turn + np.arange(CORNERS[kind]) * 2 * np.pi / CORNERS[kind]
    return np.stack([x + radius * np.cos(angles), y + radius * np.sin(angles)], axis=1)


def paint(canvas: np.ndarray, corners: np.ndarray, colour: np.ndarray, depth: float) -> None:
    """Paint a shape on a float32 canvas. Depth, from 0 to 1, adds light and shadow."""
    drop = max(1, int(np.ptp(corners) * 0.012 + np.ptp(corners[:, 0]) * 0.03))
    left, top = np.maximum(corners.min(0).astype(int) - 4 * drop, 0)
    right, bottom = corners.max(0).astype(int) + 4 * drop
    area = canvas[top:bottom, left:right]
    mask = np.zeros(area.shape[:2], np.uint8)
    sixteenths = np.round((corners - (left, top) - 0.5) * 16).astype(np.int32)
    cv2.fillConvexPoly(mask, sixteenths, (255,), cv2.LINE_AA, shift=4)
    cover = mask.astype(np.float32) / 255
    if depth:
        shadow = cv2.GaussianBlur(np.roll(cover, drop, axis=0), (0, 0), drop)
        area *= 1 - 0.35 * depth * shadow[..., None]
    light = np.linspace(30 * depth, -30 * depth, len(area), dtype=np.float32)
    area += cover[..., None] * (colour.astype(np.float32) + light[:, None, None] - area)


def background(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Return a plain, graded, cloudy or grainy ground, often with stray lines."""
    canvas = np.empty((height, width, 3), np.float32)
    canvas[:] = rng.uniform(0, 255, 3)
    for cells, strength in ((2, 50), (6, 35), (20, 20), (90, 12)):
        if rng.random() < 0.5:
            noise = rng.normal(0, rng.uniform(0, strength), (cells, cells, 3)).astype(np.float32)
            canvas += cv2.resize(noise, (width, height))
    for _ in range(rng.choice([0, 0, 2, 6])):
        x1, y1, x2, y2 = rng.integers(-width // 2, width * 3 // 2, 4).tolist()
        cv2.line(canvas, (x1, y1), (x2, y2), rng.uniform(0, 255, 3).tolist(), int(rng.integers(1, 5)))
    return canvas


def scene(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a letterboxed RGB picture, and rows of class, x1, y1, x2, y2."""
    short = size if rng.random() < 0.4 else int(size * rng.uniform(0.55, 1))
    height, width = (short, size) if rng.random() < 0.6 else (size, short)
    canvas = background(rng, height, width)
    rows = np.zeros((0, 5))
    for radius in np.sort(np.exp(rng.uniform(np.log(8), np.log(size / 2), rng.integers(0, 14))))[::-1]:
        kind = int(rng.integers(len(NAMES)))
        turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else (0, np.pi / 4, -np.pi / 2)[kind]
        corners = outline(kind, 0, 0, radius, turn)
        low, high = -corners.min(0), (width, height) - corners.max(0)
        if (low > high).any():
            continue
        corners += rng.uniform(low, high)
        box = np.concatenate([corners.min(0), corners.max(0)])
        overlap = (np.minimum(rows[:, 3:], box[2:]) - np.maximum(rows[:, 1:3], box[:2])).clip(0).prod(1)
        if (overlap > 0.2 * (box[2:] - box[:2]).prod()).any():
            continue
        ground = canvas[int(box[1::2].mean()), int(box[::2].mean())]
        while np.abs((colour := rng.uniform(0, 255, 3)) - ground).max() < 60:
            pass
        paint(canvas, corners, colour, rng.choice([0, rng.random()]))
        rows = np.vstack([rows, [kind, *box]])

    top, left = (size - height) // 2, (size - width) // 2
    picture = np.full((size, size, 3), LETTERBOX_GREY, np.uint8)
    picture[top : top + height, left : left + width] = canvas.clip(0, 255)
    return picture, rows + (0, left, top, left, top)


def sample() -> np.ndarray:
    """Return the RGB picture of the README: two shapes of each class."""
    corners = np.array([[[250, 244, 232], [240, 238, 240]], [[226, 232, 240], [204, 218, 236]]], np.float32)
    canvas = cv2.resize(cv2.resize(corners, (6, 4)), (1920, 1280), interpolation=cv2.INTER_CUBIC)
    for kind, x, y, radius, turn, colour in [
        (0, 400, 420, 250, 0.0, (232, 93, 78)),
        (2, 1010, 400, 250, -1.40, (244, 180, 56)),
        (1, 1570, 400, 260, 1.05, (38, 150, 140)),
        (1, 420, 980, 200, 0.55, (64, 104, 190)),
        (0, 960, 940, 150, 0.0, (130, 92, 178)),
        (2, 1500, 990, 230, -1.85, (222, 98, 146)),
    ]:
        paint(canvas, outline(kind, x, y, radius, turn), np.array(colour), 0.8)
    return cv2.resize(canvas.clip(0, 255).astype(np.uint8), (960, 640), interpolation=cv2.INTER_AREA)


if __name__ == "__main__":
    cv2.imwrite(sys.argv[1], sample()[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])
