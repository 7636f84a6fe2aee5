"""Train the demo detector on generated shapes:  python train.py demo.onnx

It needs torch, onnx and opencv-python, and takes about eight minutes of one core.
"""

import argparse

import cv2
import numpy as np
import onnx
import torch
from scenes import NAMES, scene
from torch import Tensor, nn
from torch.nn import functional as F

SIZE = 256
TRAINING_SIZE = 192  # cheaper, and the network is fully convolutional
STRIDES = (8, 16, 32)
BATCH = 12


def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))


def grid(size: int) -> tuple[Tensor, Tensor]:
    """Return each cell's centre [1,2,A], in cells, and its stride [1,A]."""
    centres, strides = [], []
    for stride in STRIDES:
        steps = torch.arange(size // stride) + 0.5
        centres.append(torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1))
        strides.append(torch.full((len(steps) ** 2,), float(stride)))
    return torch.cat(centres, 1)[None], torch.cat(strides)[None]


class Detector(nn.Module):
    """Three stages, a top-down path, and a head for each stride."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                nn.Sequential(conv(3, 8, 2), conv(8, 16, 2), conv(16, 32, 2), conv(32, 32)),
                nn.Sequential(conv(32, 48, 2), conv(48, 48)),
                nn.Sequential(conv(48, 48, 2), conv(48, 48), conv(48, 48)),
            ]
        )
        self.sides = nn.ModuleList(nn.Conv2d(channels, 32, 1) for channels in (32, 48, 48))
        self.heads = nn.ModuleList()
        for _ in STRIDES:
            last = nn.Conv2d(32, 4 + len(NAMES), 1)
            last.bias = nn.Parameter(torch.tensor([2.0] * 4 + [-5.0] * len(NAMES)))
            self.heads.append(nn.Sequential(conv(32, 32), last))
        self.centres, self.strides = grid(TRAINING_SIZE)

    def raw(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the boxes' top left and bottom right [B,2,A], in cells, and the logits [B,nc,A]."""
        levels = []
        for stage, side in zip(self.stages, self.sides):
            x = stage(x)
            levels.append(side(x))
        for i in (1, 0):
            levels[i] = levels[i] + F.interpolate(levels[i + 1], scale_factor=2.0)
        cells = [head(level).reshape(x.shape[0], 4 + len(NAMES), -1) for head, level in zip(self.heads, levels)]
        before, after, logits = torch.cat(cells, 2).split([2, 2, len(NAMES)], 1)
        return self.centres - before, self.centres + after, logits

    def forward(self, x: Tensor) -> Tensor:
        """Return [B,4+nc,A] as YOLOv8 lays it out: cx, cy, w, h in pixels, then probabilities."""
        low, high, logits = self.raw(x)
        return torch.cat([torch.cat([(low + high) / 2, high - low], 1) * self.strides, logits.sigmoid()], 1)


def targets(rows: np.ndarray, centres: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """Return each cell's class (-1 for none) and box in cells, [5,A].

    A shape belongs to the cells near its middle, at each stride that suits its size.
    """
    wanted = np.full((5, len(strides)), -1, np.float32)
    for kind, *corners in rows:
        box = np.array(corners)[:, None] / strides
        side = (box[2:] - box[:2]).max(0)
        near = np.abs(centres - (box[:2] + box[2:]) / 2).max(0) <= np.clip(0.3 * side, 0.7, 1.5)
        suits = ((side >= 2.5) | (strides == STRIDES[0])) & (side < 7)
        wanted[0, near & suits] = kind
        wanted[1:, near & suits] = box[:, near & suits]
    return wanted


def loss_of(model: Detector, images: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Return the loss and the mean IoU. A cell's score learns its box's IoU, so NMS keeps the best box."""
    low, high, logits = model.raw(images)
    image, cell = torch.nonzero(wanted[:, 0] >= 0, as_tuple=True)
    box, true = torch.cat([low, high], 1)[image, :, cell], wanted[image, 1:, cell]
    both = (torch.minimum(box[:, 2:], true[:, 2:]) - torch.maximum(box[:, :2], true[:, :2])).clamp(0).prod(1)
    iou = both / ((box[:, 2:] - box[:, :2]).clamp(0).prod(1) + (true[:, 2:] - true[:, :2]).prod(1) - both)
    scores = torch.zeros_like(logits)
    scores[image, wanted[image, 0, cell].long(), cell] = iou.detach()
    scoring = F.binary_cross_entropy_with_logits(logits, scores, reduction="sum") / len(cell)
    return scoring + 2 * (1 - iou).mean() + F.l1_loss(box, true), iou.mean().detach()


def train(steps: int) -> Detector:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    model = Detector()
    centres, strides = model.centres[0].numpy(), model.strides[0].numpy()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps, pct_start=0.1)
    for step in range(1, steps + 1):
        pictures, rows = zip(*(scene(rng, TRAINING_SIZE) for _ in range(BATCH)))
        images = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255
        loss, iou = loss_of(model, images, torch.from_numpy(np.stack([targets(r, centres, strides) for r in rows])))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}, IoU {iou.item():.3f}", flush=True)
    return model.eval()


def export(model: Detector, path: str) -> None:
    model.centres, model.strides = grid(SIZE)
    example = (torch.zeros(1, 3, SIZE, SIZE),)
    torch.onnx.export(model, example, path, input_names=["images"], output_names=["output0"], opset_version=17, dynamo=False)
    proto = onnx.load(path)
    metadata = {
        "description": "ortrun's demo detector, trained on generated shapes",
        "license": "Apache-2.0",
        "task": "detect",
        "stride": STRIDES[-1],
        "imgsz": [SIZE, SIZE],
        "names": dict(enumerate(NAMES)),
    }
    onnx.helper.set_model_props(proto, {key: str(value) for key, value in metadata.items()})
    onnx.checker.check_model(proto, full_check=True)
    onnx.save(proto, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--steps", type=int, default=6000)
    args = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    export(train(args.steps), args.output)
