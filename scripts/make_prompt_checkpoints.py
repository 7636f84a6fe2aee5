#!/usr/bin/env python3
"""Save small models that take prompts, with random weights and the answers of transformers.

    scripts/make_prompt_checkpoints.py           rewrite internal/model/prompt/testdata/small
    scripts/make_prompt_checkpoints.py --served  rewrite the answers of the trained models on the hub

Each model is saved as a checkpoint, and some also as ONNX files in the layouts of optimum and immich.
Beside it, prompts.json has the prompts and their vectors, and records.jsonl has the answers for photos.
It needs torch, transformers, onnx, scipy and sentencepiece.
"""

import argparse
import json
import math
import shutil
from pathlib import Path
from typing import Any

import onnx
import tokenizers
import torch
import transformers
from make_checkpoints import ROOT, Keys, randomise
from PIL import Image

TESTDATA = ROOT / "internal/model/prompt/testdata"
PHOTOS = [ROOT / "testdata/photos" / name for name in ("astronaut.jpg", "chelsea.jpg", "coffee.jpg")]
PROMPTS = ["a cat", "Heron", "tea, hot!", "café"]
TEMPLATE = "This is a photo of {}."
THINGS = ["an astronaut", "a cat", "a cup of coffee", "a bicycle"]
SERVED = {
    "google/siglip-base-patch16-224": THINGS,
    "google/siglip2-base-patch16-224": THINGS,
    "google/owlvit-base-patch32": ["human face", "nasa badge", "rocket", "star-spangled banner", "a cat", "Cup!"],
}
LEAST_SCORE = 0.1  # of a box, as OWL's makers have it
LETTERS = "abcdefghijklmnopqrstuvwxyz"


def clip_tokenizer(**keys: Any) -> Any:
    """Its ids are in the order of CLIP's: the bytes, the ends of words, what was merged, and the two special tokens."""
    alphabet = sorted(set(LETTERS + "!,.Ã©"))
    merges = [("t", "h"), ("i", "s</w>"), ("th", "is</w>"), ("o", "f</w>"), ("a", "t</w>"), ("h", "o")]
    tokens = [*alphabet, *(c + "</w>" for c in alphabet), *map("".join, merges), "<|startoftext|>", "<|endoftext|>"]
    return transformers.CLIPTokenizer(vocab={token: i for i, token in enumerate(tokens)}, merges=merges, **keys)


def unigram_tokenizer() -> Any:
    pieces = ["<pad>", "</s>", "<unk>", "▁", *LETTERS, *",.!é", "▁this", "▁is", "▁a", "▁photo", "▁of"]
    inner = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    inner.normalizer = tokenizers.normalizers.Lowercase()
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    inner.post_processor = tokenizers.processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, pad_token="</s>", unk_token="<unk>")


def gemma_tokenizer() -> Any:
    merges = [("t", "h"), ("i", "s"), ("th", "is"), ("▁", "is"), ("▁", "a"), ("h", "o")]
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *LETTERS, *"TH,.!é", *map("".join, merges)]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    return transformers.GemmaTokenizer(vocabulary, merges, add_bos_token=False, add_eos_token=True, padding_side="right")


def text_inputs(model: Any, tokenizer: Any, prompts: list[str]) -> Keys:
    """The inputs as each model's makers give them."""
    length = model.config.text_config.max_position_embeddings
    if hasattr(model, "box_head"):
        return dict(tokenizer(prompts, padding="max_length", max_length=length, return_tensors="pt"))
    texts = [TEMPLATE.format(prompt) for prompt in prompts]
    if model.config.model_type == "siglip":
        lowered = [text.lower() for text in texts]
        return {"input_ids": tokenizer(lowered, padding="max_length", max_length=length, return_tensors="pt")["input_ids"]}
    return dict(tokenizer(texts, padding=True, return_tensors="pt"))


def write_answers(model: Any, tokenizer: Any, processor: Any, prompts: list[str], folder: Path) -> None:
    def label(number: Any, score: Any) -> Keys:
        return {"name": prompts[number], "class": int(number), "confidence": float(f"{score:.6g}")}

    lines = []
    for path in PHOTOS:
        photo = Image.open(path).convert("RGB")
        out = model(**text_inputs(model, tokenizer, prompts), **processor(photo, return_tensors="pt"))
        record: Keys = {"source": path.name, "width": photo.width, "height": photo.height}
        if hasattr(model, "box_head"):
            found = processor.post_process_object_detection(out, LEAST_SCORE, [photo.size[::-1]])[0]
            boxes = [{key: round(v, 3) for key, v in zip(["x1", "y1", "x2", "y2"], box, strict=True)} for box in found["boxes"].tolist()]
            detections: list[Keys] = [label(n, s) | {"box": b} for n, s, b in zip(found["labels"], found["scores"], boxes, strict=True)]
            record |= {"task": "detect", "detections": sorted(detections, key=lambda d: -d["confidence"])}
        else:
            logits = out.logits_per_image[0].double()
            scores = logits.sigmoid() if model.config.model_type == "siglip" else logits.softmax(0)
            record |= {"task": "classify", "classes": [label(n, scores[n]) for n in scores.argsort(descending=True)]}
        lines.append(json.dumps(record, separators=(",", ":")) + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "records.jsonl").write_text("".join(lines))
    vectors = [[float(f"{v:.5g}") for v in row] for row in out.text_embeds.reshape(len(prompts), -1).tolist()]
    (folder / "prompts.json").write_text(json.dumps({"prompts": prompts, "vectors": vectors}, separators=(",", ":")) + "\n")


class Named(torch.nn.Module):
    """Gives a model the inputs and outputs of an export."""

    def __init__(self, model: Any, method: str, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.method, self.inputs, self.outputs = model, method, inputs, outputs

    def forward(self, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        out = getattr(self.model, self.method)(**dict(zip(self.inputs, values, strict=True)))
        return tuple(out[name] for name in self.outputs)


def export(model: Any, method: str, inputs: Keys, outputs: dict[str, str], path: Path, fixed_names: list[str] | None = None) -> None:
    """outputs maps each of the model's to its name in the file. With fixed_names, the inputs get those, and keep their shapes."""
    axes = {name: {0: "texts", 1: "tokens"} if x.dim() == 2 else {0: "images"} for name, x in inputs.items()}
    path.parent.mkdir(exist_ok=True)
    torch.onnx.export(
        Named(model, method, list(inputs), list(outputs)).eval(), tuple(inputs.values()), path, dynamo=False, opset_version=14,
        input_names=fixed_names or list(inputs), output_names=list(outputs.values()), dynamic_axes=None if fixed_names else axes,
    )
    graph = onnx.load(path)
    for node in graph.graph.node:  # they are a third of the file
        node.name = ""
    onnx.save(graph, path)


def write_exports(model: Any, tokenizer: Any, folder: Path) -> None:
    side = model.config.vision_config.image_size
    text, pixels = text_inputs(model, tokenizer, PROMPTS), {"pixel_values": torch.rand(2, 3, side, side)}
    is_detector = hasattr(model, "box_head")
    names = [*(["logits", "pred_boxes"] if is_detector else ["logits_per_image", "logits_per_text"]), "text_embeds", "image_embeds"]
    export(model, "forward", text | pixels, {name: name for name in names}, folder / "onnx/model.onnx")
    if is_detector:
        return
    is_clip = model.config.model_type == "clip"
    for tower, method, inputs, name in [("vision", "image", pixels, "image_embeds"), ("text", "text", text, "text_embeds")]:
        outputs = {"last_hidden_state": "last_hidden_state", "pooler_output": name if is_clip else "pooler_output"}
        export(model, f"get_{method}_features", inputs, outputs, folder / f"onnx/{tower}_model.onnx")


def write_immich(model: Any, tokenizer: Any, processor: Any, folder: Path) -> None:
    folder.mkdir()
    side, length = model.config.vision_config.image_size, model.config.text_config.max_position_embeddings
    ids = tokenizer(["a"], padding="max_length", max_length=length, return_tensors="pt")["input_ids"].int()
    output = {"pooler_output": "embedding"}
    export(model, "get_image_features", {"pixel_values": torch.rand(1, 3, side, side)}, output, folder / "visual/model.onnx", ["image"])
    export(model, "get_text_features", {"input_ids": ids}, output, folder / "textual/model.onnx", ["text"])
    tokenizer.save_pretrained(folder / "textual")
    config = {"embed_dim": model.config.projection_dim, "vision_cfg": {"image_size": side}, "text_cfg": {"context_length": length}}
    (folder / "config.json").write_text(json.dumps(config) + "\n")
    pixels = {"size": [side, side], "mode": "RGB", "mean": processor.image_mean, "std": processor.image_std}
    pixels |= {"interpolation": "bicubic", "resize_mode": "shortest", "fill_color": 0}
    (folder / "visual/preprocess_cfg.json").write_text(json.dumps(pixels) + "\n")
    write_answers(model, tokenizer, processor, PROMPTS, folder)


def make(name: str, cls: str, tokenizer: Any, processor: Any, text: Keys, dtype: torch.dtype = torch.float32) -> Any:
    torch.manual_seed(1)
    layers = 1 if dtype == torch.float32 else 2  # those that are exported stay small
    tower = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": layers, "num_attention_heads": 2}
    ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    keys: Keys = {"vision_config": tower | {"patch_size": 8, "image_size": 32}}
    keys["text_config"] = tower | {"vocab_size": len(tokenizer), "max_position_embeddings": 24} | ends | text
    if cls != "SiglipModel":
        keys["projection_dim"] = 8
    model_class = getattr(transformers, cls)
    model = model_class(model_class.config_class(**keys))
    randomise(model, lambda _: None, (1,))
    if not hasattr(model, "box_head"):
        model.logit_scale.fill_(math.log(100 if name == "clip" else 7))
    unsaved = {name: buffer.clone() for name, buffer in model.named_buffers()}
    folder = TESTDATA / "small" / name
    model.to(dtype).save_pretrained(folder)
    model.float()
    for buffer_name, buffer in unsaved.items():
        model.get_buffer(buffer_name).copy_(buffer)
    tokenizer.save_pretrained(folder)
    processor.save_pretrained(folder)
    write_answers(model, tokenizer, processor, PROMPTS, folder)
    if dtype == torch.float32:
        write_exports(model, tokenizer, folder)
    return model


def write_small() -> None:
    shutil.rmtree(TESTDATA / "small", ignore_errors=True)
    t, square = transformers, {"height": 32, "width": 32}
    cropped = t.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=square)
    clip = make("clip", "CLIPModel", clip_tokenizer(), cropped, {})
    write_immich(clip, clip_tokenizer(), cropped, TESTDATA / "small/immich")
    make("clip-older", "CLIPModel", clip_tokenizer(), cropped, {"eos_token_id": 2, "hidden_act": "gelu", "hidden_size": 6}, torch.float16)
    make("siglip", "SiglipModel", unigram_tokenizer(), t.SiglipImageProcessorPil(size=square), {})
    narrow = {"hidden_size": 6, "projection_size": 8}
    make("siglip2", "SiglipModel", gemma_tokenizer(), t.SiglipImageProcessorPil(size=square, resample=2), narrow, torch.bfloat16)
    make("owlvit", "OwlViTForObjectDetection", clip_tokenizer(pad_token="!"), t.OwlViTImageProcessorPil(size=square), {})
    short = {"max_position_embeddings": 16}
    make("owlv2", "Owlv2ForObjectDetection", clip_tokenizer(pad_token="!"), t.Owlv2ImageProcessorPil(size=square), short, torch.float16)


def write_served() -> None:
    for name, prompts in SERVED.items():
        cls = transformers.OwlViTForObjectDetection if "owl" in name else transformers.AutoModel
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
        write_answers(cls.from_pretrained(name), tokenizer, processor, prompts, TESTDATA / "served" / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--served", action="store_true")
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    write_served() if args.served else write_small()


if __name__ == "__main__":
    main()
