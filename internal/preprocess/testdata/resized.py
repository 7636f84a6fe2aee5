"""Print resized.txt: checksums of what OpenCV and Pillow make of generated pictures."""

import random
import zlib

import cv2
import numpy as np
from PIL import Image


def picture(width: int, height: int) -> np.ndarray:
    """The same noise as the Go test's."""
    i = np.arange(width * height * 3, dtype=np.uint32)
    return ((i * i * np.uint32(2654435761)) >> 24).astype(np.uint8).reshape(height, width, 3)


random.seed(1)
sizes = [(1, 1, 7, 5), (128, 96, 64, 48), (3, 900, 2, 640), (900, 1, 640, 1), (50, 40, 50, 77), (2001, 1501, 64, 48)]
sizes += [(random.randint(1, 400), random.randint(1, 400), random.randint(1, 300), random.randint(1, 300)) for _ in range(34)]
for w, h, to_w, to_h in sizes:
    source = picture(w, h)
    results = (
        cv2.resize(source, (to_w, to_h), interpolation=cv2.INTER_LINEAR),
        Image.fromarray(source).resize((to_w, to_h), Image.Resampling.BILINEAR),
        Image.fromarray(source).resize((to_w, to_h), Image.Resampling.BICUBIC),
        Image.fromarray(source).resize((to_w, to_h), Image.Resampling.NEAREST),
        Image.fromarray(source).resize((to_w, to_h), Image.Resampling.LANCZOS),
    )
    print(w, h, to_w, to_h, *(zlib.crc32(r.tobytes()) for r in results))
