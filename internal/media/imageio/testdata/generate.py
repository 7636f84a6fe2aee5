"""Write the TIFF and JPEG 2000 files in this folder. It needs numpy, tifffile and imagecodecs.

Each holds the pattern of `level` in aerial_test.go, at 40x24 pixels.
"""

from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

HERE = Path(__file__).parent
y, x, band = np.mgrid[:24, :40, :10]
BANDS = (3 * x + 2 * y + 9 * band).astype(np.uint8)
RGB = np.ascontiguousarray(BANDS[..., :3])
GREY = np.ascontiguousarray(BANDS[..., 0])


def deep(samples: np.ndarray) -> np.ndarray:
    """Widen to 16 bits, with a low byte that differs from the high one."""
    return samples.astype(np.uint16) * 256 + 7


def first(samples: np.ndarray) -> np.ndarray:
    return np.moveaxis(samples, -1, 0)


def tiff(name: str, *pages: tuple[np.ndarray, dict], bigtiff: bool = False, byteorder: str = "<") -> None:
    with tifffile.TiffWriter(HERE / name, bigtiff=bigtiff, byteorder=byteorder) as file:
        for samples, options in pages:
            file.write(samples, metadata=None, software=False, **{"compression": "zlib", "predictor": True, **options})


rgb = {"photometric": "rgb"}
grey = {"photometric": "minisblack"}
jpeg = {"compression": "jpeg", "predictor": None, "compressionargs": {"level": 98}}
thumbnail = (RGB[::4, ::4], {**rgb, "subfiletype": 1})
turned = [(274, "H", 1, 6, True)]

tiff("big.tif", (RGB, {**rgb, "rowsperstrip": 7}), thumbnail, bigtiff=True)
tiff("big-endian-16.tif", (deep(RGB), {**rgb, "tile": (16, 16)}), bigtiff=True, byteorder=">")
tiff("planar.tif", (first(RGB), {**rgb, "planarconfig": "separate", "rowsperstrip": 7}))
tiff("zstd-tiles.tif", (RGB, {**rgb, "compression": "zstd", "tile": (16, 16)}))
tiff("jpeg.tif", (RGB, {**rgb, **jpeg, "tile": (16, 16)}))
tiff("turned.tif", (np.rot90(RGB), {**rgb, "extratags": turned}), bigtiff=True)
tiff("cmyk-turned.tif", (np.rot90(np.dstack([255 - RGB, 0 * GREY])), {"photometric": "separated", "extratags": turned}))
tiff("thumbnail-first.tif", thumbnail, (RGB, rgb))
tiff("infrared.tif", (BANDS[..., :4], {**rgb, "extrasamples": ["unspecified"]}))
tiff("five-samples.tif", (first(deep(BANDS[..., :5])), {**grey, "planarconfig": "separate"}))
tiff("ten-pages.tif", *[(np.rot90(page), {**grey, "extratags": turned}) for page in first(BANDS)], (GREY[::2, ::2], grey))
tiff("twelve-bits.tif", (GREY.astype(np.uint16) * 16, {**grey, "compression": "zstd"}))
tiff("float.tif", (GREY.astype(np.float32), grey))
tiff("raw.dng", (RGB, {**rgb, "extratags": [(50706, "B", 4, (1, 4, 0, 0), True)]}))
tiff("raw.nef", (thumbnail[0], {**thumbnail[1], "subifds": 1}), (deep(GREY), grey))

for name, samples in {"rgb.jp2": RGB, "rgb.j2k": RGB, "grey.jp2": GREY, "rgba.jp2": BANDS[..., :4].copy(), "deep.jp2": deep(RGB)}.items():
    (HERE / name).write_bytes(imagecodecs.jpeg2k_encode(samples, reversible=True, codecformat=name[-3:]))
