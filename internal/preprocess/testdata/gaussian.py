"""Print gaussian.txt: what OWLv2's processor in transformers makes of generated pictures, in 0..255."""

import numpy as np
import transformers
from PIL import Image

for w, h, side in [(4, 2, 7), (2, 2, 5), (7, 7, 7), (30, 17, 6), (9, 200, 5), (1000, 999, 2)]:
    i = np.arange(w * h * 3, dtype=np.uint32)
    picture = ((i * i * np.uint32(2654435761)) >> 24).astype(np.uint8).reshape(h, w, 3)
    processor = transformers.Owlv2ImageProcessorPil(size={"height": side, "width": side}, do_normalize=False)
    pixels = processor(Image.fromarray(picture))["pixel_values"][0]
    print(w, h, side, *(f"{255 * v:.6g}" for v in pixels.flatten()))
