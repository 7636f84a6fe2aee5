#!/usr/bin/env python3
"""The plain OpenCV and onnxruntime script that ortrun is timed against.

    plain.py MODEL.onnx IMAGE_OR_FOLDER [PROVIDER]

It is what a careful user writes for a YOLOv8 head, with each library's defaults.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime


def main() -> None:
    session, source = onnxruntime.InferenceSession(sys.argv[1], providers=sys.argv[3:] or None), Path(sys.argv[2])
    port = session.get_inputs()[0]
    rows, cols = (side if isinstance(side, int) else 640 for side in port.shape[2:])
    for path in sorted(source.iterdir()) if source.is_dir() else [source]:
        bgr = cv2.imread(str(path))
        assert bgr is not None
        gain = min(rows / bgr.shape[0], cols / bgr.shape[1])
        w, h = round(bgr.shape[1] * gain), round(bgr.shape[0] * gain)
        left, top = (cols - w) // 2, (rows - h) // 2
        canvas = np.full((rows, cols, 3), 114, np.uint8)
        canvas[top : top + h, left : left + w] = cv2.resize(bgr, (w, h))
        out = session.run(None, {port.name: cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True)})[0][0]

        out = out[:, out[4:].max(0) > 0.25].T
        classes, scores = out[:, 4:].argmax(1), out[:, 4:].max(1)
        boxes = np.hstack([out[:, :2] - out[:, 2:4] / 2 - (left, top), out[:, 2:4]]) / gain
        kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores.tolist(), classes.tolist(), 0.25, 0.7)
        found = [{"class": int(classes[i]), "confidence": float(scores[i]), "box": boxes[i].tolist()} for i in kept]
        print(json.dumps({"source": str(path), "detections": found}))


if __name__ == "__main__":
    main()
