#!/usr/bin/env python3
"""Writes tokenizers, seeded texts and Python's ids for the tests of internal/model/tokenizer.

It trains a small tokenizer of each kind, and --hub adds real ones. The first command
rewrites the committed fixtures. The other two check real files on many more texts.

    scripts/make_tokenizers.py internal/model/tokenizer/testdata
    scripts/make_tokenizers.py /tmp/cases --count 10000 --hub google/{siglip-base-patch16-224,siglip2-base-patch16-224,owlvit-base-patch32}
    go test -v -run Python ./internal/model/tokenizer -cases /tmp/cases

It needs tokenizers, transformers, sentencepiece and protobuf.
"""

import argparse
import io
import json
import random
import shutil
import tempfile
from pathlib import Path

import sentencepiece
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from sentencepiece import sentencepiece_model_pb2
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from transformers import AutoTokenizer, CLIPTokenizer, SiglipTokenizer

WORDS = [
    "a photo of the cat dog Bicycle ASTRONAUT beach running star-spangled it's we'll they've I'M don't aaaa banana",
    "café cafe\u0301 naïve Ångström \u212bngström İstanbul straße ẞ ǅ ΟΔΟΣ οδός Привет ﬁsh Ｆｕｌｌ x\u0323\u0307 việt",
    "猫 一只狗 写真です ｶﾞｿﾞｳ か\u3099 고양이 \u1100\u1169 قطة חתול बिल्ली क्षि แมวน้ำ",
    "🐈 👍🏽 👩\u200d🚀 🇩🇪 ❤\ufe0f 1\ufe0f\u20e3 ™ ½ ² ① Ⅳ 7 42 3.14 2,000 ٣ １２",
    "! !! . ... , ? ( ) \" ' - _ / \\ < > # $ {} ▁ ▁▁ … — “ ” ` ~",
    "<|endoftext|> <|startoftext|> <|ENDOFTEXT|> </s> <unk> <pad> <eos> <bos> <mask> <b> <0x41> </w>",
]
SPACES = [" "] * 20 + [""] * 6 + ["  ", "\r\n", "\n\n"] + list("\t\n\v\0\x1c\x85\xa0\u2003\u2028\u200b\u3000\ufeff\xad")
BLOCKS = [(0, 0x7F), (0x80, 0x52F), (0x2000, 0x218B), (0x3000, 0x30FF), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3)]
BLOCKS += [(0xFF00, 0xFFFD), (0x1F300, 0x1FAFF)]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def make_texts(seed: int, count: int) -> list[str]:
    rng = random.Random(seed)

    def word() -> str:
        if rng.random() < 0.15:
            low, high = rng.choice(BLOCKS)
            return "".join(chr(rng.randint(low, high)) for _ in range(rng.randint(1, 3)))
        return rng.choice(rng.choice([WORDS[0], *WORDS]).split(" "))

    def text() -> str:
        parts = [rng.choice(SPACES) + word() for _ in range(rng.randint(0, 8))]
        return "".join(parts).removeprefix(" ") + rng.choice(["", rng.choice(SPACES)])

    return [text() for _ in range(count)]


def train_clip(corpus: list[str], folder: Path) -> None:
    """Writes vocab.json and merges.txt, with OWL-ViT's padding token."""
    tokenizer = Tokenizer.from_str(CLIPTokenizer().backend_tokenizer.to_str())
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=["<|startoftext|>", "<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        end_of_word_suffix="</w>",
        show_progress=False,
    )
    tokenizer.train_from_iterator(corpus, trainer)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.model.save(str(folder))
    end = {"__type": "AddedToken", "content": "<|endoftext|>", "normalized": True}
    config = {"pad_token": "!", "eos_token": end, "unk_token": end}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def train_gemma(corpus: list[str]) -> Tokenizer:
    trained = Tokenizer(models.BPE())
    trained.normalizer = normalizers.Replace(" ", "▁")
    special = ["<pad>", "<eos>", "<bos>", "<unk>"]
    trainer = trainers.BpeTrainer(vocab_size=700, limit_alphabet=150, special_tokens=special + BYTES, show_progress=False)
    trained.train_from_iterator(corpus, trainer)
    model = json.loads(trained.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = Tokenizer(models.BPE(model["vocab"], merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = trained.normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer.add_special_tokens(special)
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in ["\n", "\n\n", "▁▁", "<b>"]])
    tokenizer.post_processor = processors.TemplateProcessing("<bos> $A <eos>", special_tokens=[("<bos>", 2), ("<eos>", 1)])
    return tokenizer


def train_siglip(corpus: list[str], folder: Path) -> Tokenizer:
    """Also writes the same vocabulary as spiece.model."""
    rules = {"ﬁ": "fi", "e\u0301": "é", "\xa0": " ", "\u200b": " ", "\xad": "", "½": "1/2", "ｶ": "カ", "ｶﾞ": "ガ", "™": "TM"}
    rules["▁"] = " "  # transformers relies on this one
    written = io.BytesIO()
    with tempfile.NamedTemporaryFile("w", suffix=".tsv") as table:
        for pair in rules.items():
            print(*(" ".join(f"{ord(c):X}" for c in side) for side in pair), sep="\t", file=table, flush=True)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(text.lower() for text in corpus),
            model_writer=written,
            vocab_size=950,
            character_coverage=0.98,
            byte_fallback=True,
            hard_vocab_limit=False,
            normalization_rule_tsv=table.name,
            minloglevel=2,
        )
    proto = sentencepiece_model_pb2.ModelProto.FromString(written.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")  # a temporary file's name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spiece.model").write_bytes(proto.SerializeToString())
    SiglipTokenizer(str(folder / "spiece.model")).save_pretrained(folder)
    tokenizer = Tokenizer(models.Unigram([(p.piece, round(p.score, 3)) for p in proto.pieces], 0, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.Lowercase(),
            normalizers.Replace(Regex(r"[!\#\$\(\),\-\.\?\[\\\]\^_]"), ""),
            normalizers.Replace(Regex(r"\s+"), " "),
            normalizers.Strip(),
            normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap),
            normalizers.Replace(Regex(" {2,}"), " "),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens([AddedToken(token, lstrip=True, rstrip=True) for token in ["</s>", "<unk>"]])
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 2)])
    return tokenizer


def save(tokenizer: Tokenizer, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def download(repository: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        paths = [hf_hub_download(repository, "tokenizer.json")]
    except EntryNotFoundError:
        paths = [hf_hub_download(repository, name) for name in ["vocab.json", "merges.txt", "tokenizer_config.json"]]
    for path in paths:
        shutil.copyfile(path, folder / Path(path).name)
    tokenizer = AutoTokenizer.from_pretrained(repository)
    if isinstance(tokenizer, SiglipTokenizer):
        tokenizer.save_pretrained(f"{folder}-pieces")


def encode(folder: Path, texts: list[str]) -> list[list[int] | None]:
    """None stands for a text that is not compared."""
    if (folder / "spiece.model").exists():
        slow = SiglipTokenizer.from_pretrained(folder)
        return [None if "</s>" in text or "<unk>" in text else slow.encode(text) for text in texts]
    if (folder / "tokenizer.json").exists():
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    else:
        tokenizer = CLIPTokenizer.from_pretrained(folder).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return [tokenizer.encode(text).ids for text in texts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=300, help="the number of texts")
    parser.add_argument("--hub", nargs="*", default=[], metavar="REPOSITORY")
    args = parser.parse_args()

    corpus = make_texts(seed=1, count=600)
    train_clip(corpus, args.out / "clip-files")
    save(CLIPTokenizer.from_pretrained(args.out / "clip-files").backend_tokenizer, args.out / "clip")
    save(train_gemma(corpus), args.out / "gemma")
    save(train_siglip(corpus, args.out / "siglip-pieces"), args.out / "siglip")
    for repository in args.hub:
        download(repository, args.out / repository.replace("/", "--"))

    texts = make_texts(seed=2, count=args.count)
    (args.out / "texts.json").write_text(json.dumps(texts, indent=0))
    for folder in args.out.glob("*/"):
        if folder.is_dir():
            (folder / "ids.json").write_text(json.dumps(encode(folder, texts), separators=(",", ":")))


if __name__ == "__main__":
    main()
