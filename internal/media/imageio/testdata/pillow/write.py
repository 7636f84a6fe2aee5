"""Write the files in this folder. It needs numpy and Pillow.

Each has 40x24 pixels. alpha_test.go, metadata_test.go and animation_test.go say what they hold.
"""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms

HERE = Path(__file__).parent

# Blue on the left, half-transparent blue in the middle, and hidden red on the right.
pixels = np.zeros((24, 40, 4), np.uint8)
pixels[:, :16], pixels[:, 16:24], pixels[:, 24:] = (0, 0, 200, 255), (0, 0, 200, 128), (255, 0, 0, 0)
rgba = Image.fromarray(pixels)

exif = Image.Exif()
exif.get_ifd(ExifTags.IFD.Exif).update({36867: "2024:05:06 07:08:09", 36881: "+02:00", 37521: "25"})
exif.get_ifd(ExifTags.IFD.GPSInfo)[1] = "N"
profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
described = {"exif": exif.tobytes(), "icc_profile": profile}

rgba.convert("RGB").save(HERE / "photo.jpg", **described)
rgba.save(HERE / "alpha.png", **described)
rgba.save(HERE / "alpha.tif", **described)
rgba.save(HERE / "alpha-big.tif", big_tiff=True)
rgba.save(HERE / "alpha-lossy.webp", quality=95, exact=True, **described)
rgba.save(HERE / "alpha.webp", lossless=True, exact=True)
rgba.save(HERE / "alpha.avif", quality=95, **described)
rgba.save(HERE / "alpha.jp2")
rgba.quantize().save(HERE / "alpha-palette.png")

# A red square that moves over a transparent ground, above a blue bar that stays.
frames = []
for number in range(4):
    frame = Image.new("RGBA", (40, 24))
    frame.paste((0, 0, 255, 255), (0, 20, 40, 24))
    frame.paste((255, 0, 0, 255), (8 * number, 4, 8 * number + 8, 12))
    frames.append(frame)
moving = {"save_all": True, "append_images": frames[1:], "duration": [100, 200, 50, 300]}
frames[0].save(HERE / "moving.gif", disposal=2, loop=2, **moving)
frames[0].save(HERE / "moving.webp", lossless=True, loop=3, **moving)
frames[0].save(HERE / "moving.png", loop=3, **moving)
frames[0].save(HERE / "moving-cleared.png", loop=3, disposal=1, blend=1, **moving)
frames[0].save(HERE / "moving.avif", **moving)
frames[0].save(HERE / "pages.tif", compression="tiff_adobe_deflate", save_all=True, append_images=frames[1:])
opaque = [frame.convert("RGB") for frame in frames]
opaque[0].save(HERE / "pages.pdf", resolution=200, quality=95, subsampling=0, save_all=True, append_images=opaque[1:])
