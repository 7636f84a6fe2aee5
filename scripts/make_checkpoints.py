#!/usr/bin/env python3
"""Save small checkpoints with random weights, each with the answers of transformers or timm.

    scripts/make_checkpoints.py --fixtures           rewrite those in internal/model/checkpoint/testdata/small
    scripts/make_checkpoints.py FOLDER               every case
    scripts/make_checkpoints.py FOLDER --every-name  a thin model for each of timm's names in the supported families
    scripts/make_checkpoints.py --served             rewrite the answers of the trained models on the hub

    go test ./internal/model/checkpoint -run Library -checkpoints FOLDER

Beside each checkpoint, outputs.json has the raw outputs for a computed input, and records.jsonl has
the answer for a photo. It needs torch, torchvision, transformers and timm.
"""

import argparse
import json
import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import timm
import torch
import transformers
from PIL import Image

Keys = dict[str, Any]

ROOT = Path(__file__).parent.parent
TESTDATA = ROOT / "internal/model/checkpoint/testdata"
PHOTO = ROOT / "testdata/photos/chelsea.jpg"
LABELS = {0: "heron", 1: "otter", 2: "vole"}
SERVED = [
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    "microsoft/resnet-50",
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
    "facebook/detr-resnet-50",
    "timm/mobilenetv3_small_100.lamb_in1k",
    "google/siglip-base-patch16-224",
]
LEAST_SCORE = 0.25  # of a box, as in ortrun


@dataclass
class Case:
    name: str
    model: str  # a class of transformers, or an architecture of timm
    keys: Keys  # of the config, or timm's arguments
    size: tuple[int, int] = (32, 32)
    dtype: torch.dtype = torch.float32
    processor: Keys = field(default_factory=dict)
    saving: Keys = field(default_factory=dict)
    thinning: Keys = field(default_factory=dict)  # arguments that timm takes only in its inner functions
    fixture: bool = True


NEW_NAMES = {"save_original_format": False}
HALF, BFLOAT = torch.float16, torch.bfloat16


def vit_cases() -> Iterator[Case]:
    small = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8, "image_size": 32}
    vit = small | {"intermediate_size": 12}
    other = {"qkv_bias": False, "hidden_act": "gelu_new", "layer_norm_eps": 1e-3, "image_size": [24, 40]}
    yield Case("vit", "ViTForImageClassification", vit)
    yield Case("vit-pooler", "ViTModel", vit | other | {"pooler_output_size": 5}, (24, 40), saving=NEW_NAMES)
    yield Case("vit-shards", "ViTForImageClassification", vit, dtype=BFLOAT, saving={"max_shard_size": "3KB"})
    yield Case("deit", "DeiTForImageClassification", vit | other, (24, 40), saving=NEW_NAMES)
    yield Case("deit-teacher", "DeiTForImageClassificationWithTeacher", vit)

    dino = small | {"image_size": 40, "mlp_ratio": 2}
    swiglu = dino | {"use_swiglu_ffn": True, "use_mask_token": False}
    yield Case("dinov2", "Dinov2Model", dino, (24, 32))
    yield Case("dinov2-swiglu", "Dinov2ForImageClassification", swiglu, (56, 48))
    yield Case("dinov2-swiglu-renamed", "Dinov2Model", swiglu, (40, 40), saving=NEW_NAMES)
    yield Case("dinov2-registers", "Dinov2WithRegistersModel", dino, (24, 16))
    two = dino | {"num_register_tokens": 2, "hidden_act": "relu"}
    yield Case("dinov2-registers-classes", "Dinov2WithRegistersForImageClassification", two, (64, 32))

    dino3 = vit | {"hidden_size": 16}
    gated = {"use_gated_mlp": True, "hidden_act": "silu", "num_register_tokens": 2, "rope_theta": 50.0}
    biases = {"query_bias": False, "key_bias": True, "proj_bias": False, "mlp_bias": False}
    yield Case("dinov3", "DINOv3ViTModel", dino3, dtype=HALF)
    yield Case("dinov3-gated", "DINOv3ViTModel", dino3 | gated | biases, (24, 40), HALF, saving=NEW_NAMES)

    text = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    text |= {"vocab_size": 8, "max_position_embeddings": 4, "bos_token_id": 0, "eos_token_id": 2}
    towers = {"vision_config": vit, "text_config": text}
    yield Case("clip", "CLIPModel", towers | {"projection_dim": 6})
    yield Case("clip-projection", "CLIPVisionModelWithProjection", vit | {"projection_dim": 5, "hidden_act": "gelu"})
    yield Case("clip-tower", "CLIPVisionModel", vit, saving=NEW_NAMES, fixture=False)
    yield Case("clip-classes", "CLIPForImageClassification", towers)
    yield Case("siglip", "SiglipModel", towers)
    yield Case("siglip-tower", "SiglipVisionModel", vit | {"image_size": 36}, (36, 36), saving=NEW_NAMES)
    yield Case("siglip-classes", "SiglipForImageClassification", towers)


def convolution_cases() -> Iterator[Case]:
    resnet = {"embedding_size": 4, "hidden_sizes": [8, 12], "depths": [2, 1], "downsample_in_bottleneck": True}
    basic = {"layer_type": "basic", "hidden_act": "silu", "downsample_in_first_stage": True, "hidden_sizes": [4, 6]}
    yield Case("resnet", "ResNetForImageClassification", resnet, (45, 45))
    yield Case("resnet-basic", "ResNetModel", resnet | basic)

    mobile = {"depth_multiplier": 0.03, "depth_divisible_by": 2, "min_depth": 4, "expand_ratio": 2}
    mobile |= {"finegrained_output": False}
    dilated = {"tf_padding": False, "output_stride": 8, "first_layer_is_expansion": False, "hidden_act": "hardswish"}
    yield Case("mobilenet-v2", "MobileNetV2ForImageClassification", mobile, (70, 65), HALF)
    yield Case("mobilenet-v2-dilated", "MobileNetV2Model", mobile | dilated, (48, 48), fixture=False)
    yield Case("mobilenet-v2-16", "MobileNetV2Model", mobile | {"output_stride": 16}, (64, 64), fixture=False)

    efficient: Keys = {"width_coefficient": 0.025, "depth_coefficient": 1.2, "depth_divisor": 4, "hidden_dim": 32}
    efficient |= {"in_channels": [32, 160], "out_channels": [160, 320], "num_block_repeats": [1, 1]}
    efficient |= {"kernel_sizes": [3, 5], "strides": [1, 2], "expand_ratios": [1, 2]}
    padded = {"depthwise_padding": [2], "pooling_type": "max", "batch_norm_eps": 0.01}
    yield Case("efficientnet", "EfficientNetForImageClassification", efficient, (37, 37), HALF)
    yield Case("efficientnet-padded", "EfficientNetModel", efficient | padded, dtype=HALF)

    convnext = {"num_stages": 2, "hidden_sizes": [6, 8], "depths": [1, 2]}
    unscaled = {"layer_scale_init_value": 0.0, "patch_size": 2, "hidden_act": "relu"}
    yield Case("convnext", "ConvNextForImageClassification", convnext, (38, 38))
    yield Case("convnext-unscaled", "ConvNextModel", convnext | unscaled, fixture=False)
    yield Case("convnext-v2", "ConvNextV2Model", convnext)
    yield Case("convnext-v2-classes", "ConvNextV2ForImageClassification", convnext, (40, 40), fixture=False)


def dense_cases() -> Iterator[Case]:
    detr: Keys = {"d_model": 8, "num_queries": 4, "encoder_layers": 1, "decoder_layers": 2}
    detr |= {"encoder_ffn_dim": 6, "decoder_ffn_dim": 10, "encoder_attention_heads": 2, "decoder_attention_heads": 1}
    backbone = {"model_type": "resnet", "embedding_size": 4, "hidden_sizes": [8, 8], "depths": [1, 1]}
    own = detr | {"backbone_config": backbone | {"out_features": ["stage2"]}}
    learned = own | {"position_embedding_type": "learned", "activation_function": "gelu"}
    fit = {"size": {"shortest_edge": 48, "longest_edge": 80}}
    pad = {"size": {"max_height": 64, "max_width": 64}, "do_pad": True, "pad_size": {"height": 64, "width": 64}}
    yield Case("detr", "DetrForObjectDetection", own, (50, 70), HALF, fit)
    yield Case("detr-padded", "DetrForObjectDetection", own, (64, 64), HALF, pad, NEW_NAMES)
    yield Case("detr-learned", "DetrForObjectDetection", learned, (50, 70), processor=fit, fixture=False)
    backbones: dict[str, Keys] = {"timm": {"backbone": "resnet18"}, "dilated": {"backbone": "resnet26", "dilation": True}}
    for name, keys in backbones.items():
        yield Case("detr-" + name, "DetrForObjectDetection", detr | keys, (90, 70), processor=fit, fixture=False)

    yolos = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 3, "num_attention_heads": 2}
    yolos_keys: Keys = yolos | {"image_size": [32, 48], "num_detection_tokens": 4}
    plain = yolos_keys | {"use_mid_position_embeddings": False, "qkv_bias": False}
    yield Case("yolos", "YolosForObjectDetection", yolos_keys, (48, 80), HALF, fit)
    yield Case("yolos-plain", "YolosForObjectDetection", plain, (64, 32), HALF, fit, NEW_NAMES, fixture=False)
    yield Case("yolos-renamed", "YolosForObjectDetection", yolos_keys, (32, 48), HALF, fit, NEW_NAMES, fixture=False)

    dino: Keys = {"model_type": "dinov2", "hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 2}
    dino |= {"mlp_ratio": 1, "image_size": 28, "patch_size": 7, "reshape_hidden_states": False}
    depth: Keys = {"patch_size": 7, "reassemble_hidden_size": 8, "fusion_hidden_size": 4, "head_hidden_size": 6}
    relative = depth | {"backbone_config": dino | {"out_indices": [1, 2, 3, 4]}, "neck_hidden_sizes": [2, 3, 4, 5]}
    metric = depth | {"backbone_config": dino | {"out_features": ["stage1", "stage3"], "apply_layernorm": False}}
    metric |= {"neck_hidden_sizes": [3, 4], "reassemble_factors": [2, 0.5], "head_in_index": 0}
    metric |= {"depth_estimation_type": "metric", "max_depth": 20}
    closest = {"size": {"height": 28, "width": 28}, "keep_aspect_ratio": True, "ensure_multiple_of": 7}
    yield Case("depth-anything", "DepthAnythingForDepthEstimation", relative, (14, 21), HALF, closest)
    yield Case("depth-anything-metric", "DepthAnythingForDepthEstimation", metric, (35, 21), HALF, closest, NEW_NAMES, fixture=False)

    segformer = {"num_encoder_blocks": 2, "depths": [1, 2], "sr_ratios": [2, 1], "hidden_sizes": [4, 8]}
    segformer |= {"patch_sizes": [7, 3], "strides": [4, 2], "num_attention_heads": [1, 2], "mlp_ratios": [2, 1]}
    segformer |= {"decoder_hidden_size": 6}
    yield Case("segformer", "SegformerForSemanticSegmentation", segformer, (27, 34), HALF)
    yield Case("segformer-renamed", "SegformerForSemanticSegmentation", segformer, saving=NEW_NAMES, fixture=False)
    yield Case("segformer-classes", "SegformerForImageClassification", segformer, dtype=HALF, saving=NEW_NAMES)


def timm_case(name: str, fixture: bool = False, **arguments: Any) -> Case:
    """A thin model of that architecture. What the name implies, such as the number of heads, is left to timm."""
    case = Case("timm-" + name, name, {"num_classes": len(LABELS)}, (70, 70), fixture=fixture)
    case.dtype = HALF if fixture else torch.float32
    if timm.models.is_model_in_modules(name, ["vision_transformer", "deit"]):
        case.size = (64, 64)
        case.keys |= {"img_size": 64, "depth": 2}
        case.thinning = {"embed_dim": lambda keys: 4 * keys["num_heads"]}
    elif timm.models.is_model_in_modules(name, ["resnet"]):
        case.keys |= {"channels": [4, 4, 6, 8], "layers": [1, 2, 1, 1]}
        case.thinning = {"base_width": lambda keys: 16 if "cardinality" in keys else 64, "stem_width": lambda _: 4}
    elif timm.models.is_model_in_modules(name, ["convnext"]):
        case.keys |= {"dims": [6, 6, 8, 8], "depths": [1, 1, 2, 1]}
    else:
        case.thinning = {"num_features": lambda _: 16, "block_args": thin_blocks, "round_chs_fn": lambda _: thin_width}
    case.keys |= arguments
    return case


def thin_width(channels: float) -> int:
    return 4 + int(channels) // 48


def thin_blocks(keys: Keys) -> list[list[Keys]]:
    """The first two blocks of each stage, without their expansion."""
    return [[block | ({"exp_ratio": 1} if "exp_ratio" in block else {}) for block in stage[:2]] for stage in keys["block_args"]]


def timm_cases() -> Iterator[Case]:
    yield timm_case("vit_tiny_patch16_224", True, patch_size=8, mlp_ratio=1)
    yield timm_case("vit_small_patch14_reg4_dinov2", True, num_heads=2, patch_size=8, mlp_ratio=1, num_classes=0)
    yield timm_case("vit_base_patch16_siglip_224", True, num_heads=2, patch_size=8, mlp_ratio=1, num_classes=0)
    yield timm_case("deit_tiny_distilled_patch16_224", True, patch_size=8, mlp_ratio=1)
    yield timm_case("vit_base_patch32_clip_quickgelu_224")
    yield timm_case("vit_small_patch16_224", global_pool="avg", act_layer="silu", in_chans=1)
    yield timm_case("resnet18d", True)
    yield timm_case("resnet34", output_stride=8, global_pool="catavgmax")
    yield timm_case("seresnext50_32x4d", global_pool="avgmax")
    yield timm_case("mobilenetv2_100", num_classes=0)
    yield timm_case("mobilenetv2_140", global_pool="max")
    yield timm_case("mobilenetv3_small_100", True)
    yield timm_case("tf_mobilenetv3_large_100")
    yield timm_case("efficientnet_b0")
    yield timm_case("tf_efficientnetv2_b0", True)
    yield timm_case("convnext_atto_ols", True)
    yield timm_case("convnextv2_tiny", num_classes=0)
    wrapper = {"architecture": "convnext_tiny", "model_args": {"dims": [4, 4, 6, 6], "depths": [1, 1, 1, 1]}}
    pixels = {"input_size": [3, 64, 64], "interpolation": "bilinear", "crop_pct": 0.9, "mean": [0.4] * 3, "std": [0.3] * 3}
    yield Case("timm-wrapper", "TimmWrapperForImageClassification", wrapper | {"pretrained_cfg": pixels}, (64, 64), HALF)


def every_name() -> Iterator[Case]:
    modules = ["vision_transformer", "deit", "resnet", "efficientnet", "mobilenetv3", "convnext"]
    yield from (timm_case(name) for name in timm.list_models(module=modules))


def wave(shape: tuple[int, ...]) -> torch.Tensor:
    """The input for outputs.json, which the Go tests compute too."""
    i = torch.arange(math.prod(shape), dtype=torch.float64)
    return (torch.sin(i * i * 0.001) + torch.sin(i * 0.002)).float().reshape(shape)


def randomise(model: torch.nn.Module, run: Callable[[torch.Tensor], Any], shape: tuple[int, ...]) -> None:
    """Gives every tensor random values, since the library's zeros and ones would hide mistakes."""
    for name, tensor in model.state_dict().items():
        is_scale = tensor.dim() == 1 and not name.endswith(("bias", "mean", "class_embedding"))
        if not tensor.is_floating_point():
            continue
        if is_scale:
            tensor.uniform_(0.5, 1.5)
        elif tensor.dim() > 1 and name.endswith("weight"):
            tensor.normal_(0, 1.2 / math.sqrt(tensor[0].numel()))
        else:
            tensor.normal_(0.1, 0.3)
        if "head.conv3" in name:  # or else the ReLU after it may leave only zeros
            tensor.abs_()
        # Small embeddings make the epsilon of the first LayerNorm show.
        if any(word in name for word in ("patch_embed", "pos_embed", "position_embed", "_token", "stem.0")):
            tensor *= 0.02
    # Statistics that fit the activations keep the input's influence alive through a deep network.
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    run(wave((16, *shape)))
    for layer in model.eval().modules():
        if isinstance(layer, torch.nn.BatchNorm2d) and layer.running_var is not None:
            layer.running_var += 0.1


def main_outputs(model: torch.nn.Module, inputs: Keys) -> dict[str, torch.Tensor]:
    """The outputs that ortrun's graph has, in its order."""
    if not isinstance(model, transformers.PreTrainedModel):
        return {"logits" if model.num_classes else "embedding": model(inputs["pixel_values"])}
    out = getattr(model, "get_image_features", model)(**inputs)
    for names in (["logits", "pred_boxes"], ["logits"], ["predicted_depth"]):
        if all(name in out for name in names):
            return {name: out[name] for name in names}
    return {"embedding": out["image_embeds" if "image_embeds" in out else "pooler_output"].flatten(1)}


def record(model: torch.nn.Module, processor: Any, path: Path) -> Keys:
    """The library's answer for a photo, as ortrun writes one."""
    photo = Image.open(path).convert("RGB")
    head = {"source": path.name, "width": photo.width, "height": photo.height}
    if isinstance(model, transformers.PreTrainedModel):
        inputs = processor(photo, return_tensors="pt")
        names = model.config.id2label
    else:
        inputs = {"pixel_values": processor(photo)[None]}
        names = dict(enumerate(model.pretrained_cfg.get("label_names", [])))
    out = main_outputs(model, inputs)

    def label(number: Any, score: Any) -> Keys:
        return {"name": names.get(int(number), ""), "class": int(number), "confidence": round(float(score), 6)}

    if "embedding" in out:
        return head | {"task": "embed", "embedding": [float(f"{v:.5g}") for v in out["embedding"][0].tolist()]}
    if "predicted_depth" in out:
        depth = out["predicted_depth"]
        return head | {"task": "depth", "map": {key: float(getattr(depth, key)()) for key in ("min", "max", "mean")}}
    raw = transformers.utils.ModelOutput(out)
    if "pred_boxes" in out:
        found = processor.post_process_object_detection(raw, LEAST_SCORE, [photo.size[::-1]])[0]
        boxes = [dict(zip(["x1", "y1", "x2", "y2"], [round(v, 3) for v in box], strict=True)) for box in found["boxes"].tolist()]
        detections: list[Keys] = [label(n, s) | {"box": b} for n, s, b in zip(found["labels"], found["scores"], boxes, strict=True)]
        return head | {"task": "detect", "detections": sorted(detections, key=lambda d: -d["confidence"])}
    if out["logits"].dim() == 4:
        classes = processor.post_process_semantic_segmentation(raw, [photo.size[::-1]])[0]
        counts = sorted(((int((classes == n).sum()), n) for n in classes.unique().tolist()), reverse=True)
        areas = [{"name": names[n], "class": n, "pixels": c, "share": c / classes.numel()} for c, n in counts]
        return head | {"task": "semantic", "areas": areas}
    best = out["logits"][0].softmax(0).topk(min(5, out["logits"].shape[1]))
    return head | {"task": "classify", "classes": [label(n, s) for n, s in zip(best.indices, best.values, strict=True)]}


def create_timm(case: Case) -> torch.nn.Module:
    module = getattr(timm.models, timm.models._registry._model_to_module[case.model], None)
    build = timm.models.build_model_with_cfg

    def build_thin(cls: type, variant: str, pretrained: bool, **keys: Any) -> torch.nn.Module:
        return build(cls, variant, pretrained, **keys | {key: value(keys) for key, value in case.thinning.items()})

    with mock.patch.object(module, "build_model_with_cfg", build_thin):
        return timm.create_model(case.model, **case.keys)


def timm_transform(model: torch.nn.Module) -> Any:
    return timm.data.create_transform(**timm.data.resolve_data_config({}, model=model))


def save_timm(case: Case, model: torch.nn.Module, folder: Path, channels: int) -> Any:
    names = {"label_names": list(LABELS.values())} if case.keys["num_classes"] else {}
    pixels: Keys = {"input_size": (channels, *case.size)}
    timm.models.save_for_hf(model, folder, model_config=names, safe_serialization=True, data_config=pixels)
    model.pretrained_cfg = json.loads((folder / "config.json").read_text())["pretrained_cfg"] | names
    return timm_transform(model)


def processor_for(case: Case) -> Any:
    if case.model.startswith("Timm"):
        return transformers.TimmWrapperImageProcessor(case.keys["pretrained_cfg"])
    kinds = {"Detr": "Detr", "Yolos": "Yolos", "Depth": "DPT", "Segformer": "Segformer"}
    kind = next((kind for start, kind in kinds.items() if case.model.startswith(start)), "ViT")
    keys = case.processor or {"size": dict(zip(["height", "width"], case.size, strict=True))}
    return getattr(transformers, kind + "ImageProcessorPil")(**keys)


def make(case: Case, folder: Path) -> None:
    torch.manual_seed(1)
    is_timm = timm.is_model(case.model)
    if is_timm:
        model = create_timm(case)
    else:
        cls = getattr(transformers, case.model)
        labels = {"id2label": LABELS} if "For" in case.model and "Depth" not in case.model else {}
        model = cls(cls.config_class(**case.keys, **labels))
    channels = case.keys.get("in_chans", 3)
    randomise(model, lambda x: main_outputs(model, {"pixel_values": x}), (channels, *case.size))

    shutil.rmtree(folder, ignore_errors=True)
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers() if name not in model.state_dict()}
    model.to(case.dtype)
    if is_timm:
        processor = save_timm(case, model, folder, channels)
    else:
        model.save_pretrained(folder, **case.saving)
        processor = processor_for(case)
        processor.save_pretrained(folder)
    model.float()
    for name, buffer in buffers.items():  # these are not saved, so loading computes them in full precision
        model.get_buffer(name).copy_(buffer)
    if channels == 3:
        (folder / "records.jsonl").write_text(json.dumps(record(model, processor, PHOTO)) + "\n")

    shape = (2, channels, *case.size)
    inputs = {"pixel_values": wave(shape)}
    padded = "pad_size" in case.processor
    if padded:  # the second picture fills only the top left of its input
        inputs["pixel_mask"] = torch.ones(2, *case.size, dtype=torch.int64)
        inputs["pixel_mask"][1, 41:] = inputs["pixel_mask"][1, :, 30:] = 0
    outputs = [
        {"shape": list(out.shape), "values": [float(f"{v:.7g}") for v in out.flatten().tolist()]}
        for out in main_outputs(model, inputs).values()
    ]
    content = {"input": shape, "padded": padded, "outputs": outputs}
    (folder / "outputs.json").write_text(json.dumps(content, separators=(",", ":")) + "\n")


def write_served(photo_sets: dict[str, list[Path]]) -> None:
    for name in SERVED:
        if name.startswith("timm/"):
            model = timm.create_model("hf-hub:" + name, pretrained=True).eval()
            processor = timm_transform(model)
        else:
            cls = getattr(transformers, transformers.AutoConfig.from_pretrained(name).architectures[0])
            model = cls.from_pretrained(name)
            processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
        for set_name, photos in photo_sets.items():
            lines = [json.dumps(record(model, processor, photo), separators=(",", ":")) + "\n" for photo in photos]
            path = TESTDATA / "served" / set_name / (name + ".jsonl")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("folder", type=Path, nargs="?")
    what.add_argument("--fixtures", action="store_true")
    what.add_argument("--served", action="store_true")
    parser.add_argument("--every-name", action="store_true")
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()

    if args.served:
        coco = sorted((ROOT.parent / "shared/data/coco/images").glob("*.jpg"))[:16]
        own = sorted(PHOTO.parent.glob("*.jpg"))
        write_served({"own": own, "coco": coco} if coco else {"own": own})
    elif args.every_name:
        for case in every_name():
            try:
                make(case, args.folder / case.name)
            except (AssertionError, IndexError, KeyError, RuntimeError, TypeError, ValueError, ZeroDivisionError) as error:
                print(f"{case.model} cannot be made thin: {error}")
                shutil.rmtree(args.folder / case.name, ignore_errors=True)
    else:
        for case in (*vit_cases(), *convolution_cases(), *dense_cases(), *timm_cases()):
            if case.fixture or not args.fixtures:
                make(case, (args.folder or TESTDATA / "small") / case.name)


if __name__ == "__main__":
    main()
