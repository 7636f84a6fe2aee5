#!/usr/bin/env python3
"""The FastAPI and onnxruntime server that `ortrun serve` is timed against.

    serve_peer.py MODEL.onnx

It is what a careful user writes for a YOLOv8 head: one session with the library's
defaults, and the work on a pool of threads. It listens on a free port of loopback.
"""

import socket
import sys
from typing import Any

import cv2
import numpy as np
import onnxruntime
import uvicorn
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

app = FastAPI()
session = onnxruntime.InferenceSession(sys.argv[1])
port = session.get_inputs()[0]


def detect(file: bytes) -> list[dict[str, Any]]:
    bgr = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
    assert bgr is not None
    rows, cols = port.shape[2:]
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
    return [{"class": int(classes[i]), "confidence": float(scores[i]), "box": boxes[i].tolist()} for i in kept]


@app.post("/v1/infer")
async def infer(request: Request) -> JSONResponse:
    return JSONResponse({"detections": await run_in_threadpool(detect, await request.body())})


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app)).run([listener])
