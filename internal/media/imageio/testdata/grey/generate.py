"""Write the colour pictures in this folder, and beside each what OpenCV reads from it as grey.

It needs numpy, opencv-python and pillow.
"""

import struct
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

HERE = Path(__file__).parent
NOISE = np.random.default_rng(1).integers(0, 256, (16, 24, 3), dtype=np.uint8)
NOISE[0] = NOISE[0, :, :1]
NOISE[8:] = np.where(NOISE[8:, :1] > 127, 255, 0)  # a JPEG's colours are clipped here


def save(name: str, mode: str = "RGB", **options: Any) -> None:
    Image.fromarray(NOISE).convert(mode).save(HERE / name, **options)
    grey = cv2.imdecode(np.fromfile(HERE / name, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert grey is not None
    (HERE / f"{name}.grey").write_bytes(grey.tobytes())


def chunk(kind: bytes, body: bytes) -> PngImagePlugin.PngInfo:
    info = PngImagePlugin.PngInfo()
    info.add(kind, body)
    return info


turned = Image.Exif()
turned[0x0112] = 6
save("colour.jpg")
save("turned.jpg", exif=turned, progressive=True)
save("cmyk.jpg", "CMYK")
save("grey.jpg", "L")
save("plain.png")
save("srgb.png", pnginfo=chunk(b"sRGB", b"\0"))
save("gamma.png", pnginfo=chunk(b"gAMA", struct.pack(">I", 55556)))
save("plain.bmp")
save("plain.tif")
save("lossless.webp", lossless=True)
