"""Print outlines.json: small masks of one piece, with the contour that OpenCV finds."""

import json

import cv2
import numpy as np

rng = np.random.default_rng(1)
cases = []
for _ in range(60):
    noise = (rng.random(rng.integers(1, 12, 2)) < rng.uniform(0.4, 0.9)).astype(np.uint8)
    noise[0, 0] |= not noise.any()
    pieces = cv2.connectedComponents(noise)[1]
    mask = (pieces == 1).astype(np.uint8)
    (contour,) = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    rows = ["".join(".#"[v] for v in row) for row in mask]
    cases.append(json.dumps({"mask": rows, "outline": contour.reshape(-1, 2).tolist()}, separators=(",", ":")))
print("[\n" + ",\n".join(cases) + "\n]")
