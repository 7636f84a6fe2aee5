"""Write NumPy's answers, and PyTorch's for split and chunk, for numpy_test.go.

    python answers.py > answers.tsv      # needs numpy>=2, ml_dtypes and torch

A line is a verb, its arguments and the answer. An array is "DTYPE SHAPE VALUES",
or the name that an earlier "let" line gave to one.
"""

import itertools
import random
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
OPS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.true_divide,
    "gt": np.greater,
    "lt": np.less,
    "eq": np.equal,
}
arrays: dict[str, np.ndarray] = {}


def ints(values: Any) -> str:
    return "[" + ",".join(map(str, values)) + "]"


def text(result: Any) -> str:
    if isinstance(result, tuple):
        return "; ".join(map(text, result))
    array = np.asarray(result)
    flat = array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array
    return " ".join([array.dtype.name, ints(array.shape), *map(str, flat.ravel())])


def let(name: str, array: np.ndarray) -> None:
    arrays[name] = array
    print("let", name, text(array), sep="\t")


def case(verb: str, words: list[Any], function: Callable[..., Any], *args: Any) -> None:
    try:
        answer = text(function(*args))
    except (IndexError, OverflowError, RuntimeError, TypeError, ValueError):
        answer = "error"
    print(verb, *words, answer, sep="\t")


def numbers() -> None:
    let("bool", np.array([True, False, True, False]))
    for name in INTEGERS:
        info = np.iinfo(name)
        let(name, np.array([info.min, info.max, 3, 0], name))
    for name in FLOATS:
        let(name, np.array([0.1, -np.inf, 3, np.nan], name))
    names = ["bool", *INTEGERS, *FLOATS]
    for verb, op in OPS.items():
        for a, b in itertools.product(names, names):
            case(verb, [a, b], op, arrays[a], arrays[b])
        # ml_dtypes has rules of its own for Python's numbers.
        for a in ["bool", "uint8", "int32", "uint64", "float16", "float32"]:
            for number in [True, 3, -1, 300, 0.1, 1e6]:
                case("weak", [verb, a, number], op, arrays[a], number)

    # Ties, near ties that a second rounding would get wrong, and the ends of each range.
    edges = [1 + 2**-11, 1 + 2**-11 + 2**-40, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8]
    let("edges", np.array([*edges, 65519.999, 65520, 2**-25, 2**-25 + 2**-70, -0.0, 1e300]))
    let("fractions", np.array([0.9, -0.9, 2.5, -1, 127.5, 300], np.float32))
    casts = [
        *itertools.product(["bool", *INTEGERS, "fractions"], names),
        *itertools.product([*FLOATS, "edges"], ["bool", *FLOATS]),
    ]
    for a, b in casts:
        case("cast", [a, b], arrays[a].astype, b)
    for group in itertools.permutations(["int8", "uint8", "float16"]):
        case("cat", [0, *group], np.concatenate, [arrays[name] for name in group])


def assign(x: np.ndarray, key: Any, value: str) -> np.ndarray:
    x = x.copy()
    x[key] = x[subscript(value)].copy()
    return x


def subscript(index: str) -> Any:
    return eval("np.s_" + index, {"np": np, **arrays})


def indices() -> None:
    x = np.arange(24, dtype=np.int8).reshape(2, 3, 4)
    let("x", x)
    let("scalar", np.array(7, np.int8))
    let("empty", np.zeros((2, 0, 3), np.int8))
    let("each", x % 5 == 0)
    let("rows", x[..., 0] > 7)
    terms = "0 -1 2 : 1: :-1 ::-1 ::-2 5:1:-1 -9:9:2 1:1 ... None [1,0] [-1] [[0],[1]] [1,1,0]"
    pool = [*terms.split(), "[True,False]", "[True,False,True]", "rows", "True"]
    rng = random.Random(1)
    chosen = [",".join(rng.choices(pool, k=rng.choice([1, 2, 3, 3, 4]))) for _ in range(500)]
    chosen += ["each", "[]", ":,[]", "False", "::0", "[0.5]", "0,:,[1,2]", ":,[0],...,[1]"]
    for index in dict.fromkeys(f"[{terms}]" for terms in chosen):
        case("index", ["x", index], x.__getitem__, subscript(index))
    for name in ["scalar", "empty"]:
        for index in ["[...]", "[None]", "[0]", "[:,0]", "[::-1,::-1]", "[...,[2,2]]", "[True]"]:
            case("index", [name, index], arrays[name].__getitem__, subscript(index))

    # The value is another part of x itself, so that the two overlap.
    for index, value in [
        *[("[...,1:]", "[...,:-1]"), ("[...,:-1]", "[...,1:]"), ("[:]", "[::-1,::-1,::-1]")],
        *[("[:,:,:3]", "[0,1,1:]"), ("[0]", "[None,None,1]"), ("[0]", "[:]"), ("[1,1:1]", "[0,0]")],
        *[("[each]", "[1,2,3]"), ("[rows]", "[0,1]"), ("[rows]", "[0]"), ("[[1,0]]", "[:]")],
        *[("[:,[1,1,0]]", "[:]"), ("[[0,1],:,[3,0]]", "[:,:,0]"), ("[0,[[0],[2]],[1,2]]", "[:,0,:2]")],
    ]:
        case("set", ["x", index, value], assign, x, subscript(index), value)


def shapes() -> None:
    x = arrays["x"]
    for index in ["[...]", "[::-1]", "[::-1,::-1,::-1]", "[...,::2]", "[:,:2]", "[:,None,1]"]:
        part = x[subscript(index)]
        for shape in [[-1], [2, -1], [-1, 2], [2, 1, -1, 2], [-1, 4], [-1, -1], [5]]:
            case("view", ["x", index, ints(shape)], lambda a, s: a.reshape(s, copy=False), part, shape)
            case("reshape", ["x", index, ints(shape)], part.reshape, shape)
    for name in ["scalar", "empty"]:
        for shape in [[], [-1], [1, 1], [0, -1], [3, 0], [3, -1]]:
            case("reshape", [name, "[...]", ints(shape)], arrays[name].reshape, shape)
    let("ones", x[:1, :, :1])
    ones = arrays["ones"]
    for axes in [[2, 0, 1], [-1, 1, 0], [0, 0, 1], [0, 1], [0, 1, 3]]:
        case("permute", ["x", "[...]", ints(axes)], x.transpose, axes)
    for axes in [[], [0], [-1, 0], [1], [0, 0], [3]]:
        case("squeeze", ["ones", "[...]", ints(axes)], ones.squeeze, tuple(axes) or None)
    for shape in [[2, 1, 3, 2], [0, 3, 2], [3, 1], [1, 2, 1]]:
        case("broadcast", ["ones", "[...]", ints(shape)], np.broadcast_to, ones, shape)
    for a, b in itertools.product(["x", "ones", "scalar", "empty"], repeat=2):
        case("add", [a, b], np.add, arrays[a], arrays[b])
        for axis in [0, 1, -1, 3]:
            case("cat", [axis, a, b], np.concatenate, [arrays[a], arrays[b]], axis)
            case("stack", [axis, a, b], np.stack, [arrays[a], arrays[b]], axis)
    for name, axis in itertools.product(["x", "empty"], [1, -1, 3]):
        t = torch.from_numpy(arrays[name])
        for n in [1, 2, 3, 5, -1]:
            case("split", [name, axis, n], t.split, n, axis)
            case("chunk", [name, axis, n], t.chunk, n, axis)
        for sizes in [[1, 2], [0, 4], [1, 1], [4, -1]]:
            case("sizes", [name, axis, ints(sizes)], t.split, sizes, axis)


if __name__ == "__main__":
    np.seterr(all="ignore")
    numbers()
    indices()
    shapes()
