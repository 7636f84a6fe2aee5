"""Write this folder's files with Python's onnx, so that the tests read what another writer wrote."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto as T
from onnx import helper, numpy_helper

HERE = Path(__file__).parent


def external(name: str, file: str) -> T:
    tensor = T(name=name, data_type=T.FLOAT, dims=[2], data_location=T.EXTERNAL)
    tensor.external_data.add(key="location", value=file)
    tensor.external_data.add(key="offset", value="4")
    return tensor


def initializers() -> list[T]:
    signed = {"float32": T.FLOAT, "float64": T.DOUBLE, "float16": T.FLOAT16, "bfloat16": T.BFLOAT16}
    signed |= {"int8": T.INT8, "int16": T.INT16, "int32": T.INT32, "int64": T.INT64}
    unsigned = {"uint8": T.UINT8, "uint16": T.UINT16, "uint32": T.UINT32, "uint64": T.UINT64}
    return [
        *(helper.make_tensor(name, elem, [2], [-2, 100]) for name, elem in signed.items()),
        *(helper.make_tensor(name, elem, [2], [2, 200]) for name, elem in unsigned.items()),
        helper.make_tensor("bool", T.BOOL, [2], [True, False]),
        T(name="string", data_type=T.STRING, dims=[2], string_data=[b"", "é".encode()]),
        helper.make_tensor("large_listed", T.INT64, [2000], range(2000)),
        numpy_helper.from_array(np.arange(400, dtype="f"), "large"),
        external("outside", "every.bin"),
    ]


def branch(op: str) -> onnx.GraphProto:
    return helper.make_graph([helper.make_node(op, ["x"], [op])], op, [], [helper.make_empty_tensor_value_info(op)])


def model() -> onnx.ModelProto:
    custom = helper.make_node("Custom", ["chosen", ""], ["y"], doc_string="doc", zero=0, ints=[-1, 300], floats=[0.5], text="")
    custom.name = custom.domain = ""
    nodes = [
        helper.make_node("Constant", [], ["ints"], value_ints=[4, -5]),
        helper.make_node("Constant", [], ["one"], value_float=1.5),
        helper.make_node("If", ["scalar"], ["chosen"], else_branch=branch("Neg"), then_branch=branch("Abs")),
        custom,
    ]
    row = helper.make_map_type_proto(T.STRING, helper.make_tensor_type_proto(T.FLOAT, []))
    inputs = [
        helper.make_tensor_value_info("x", T.FLOAT, ["batch", -1, "", 0, 3], "doc", ["DATA_BATCH", "", "", "", ""]),
        helper.make_tensor_value_info("any", T.UINT8, None),
        helper.make_tensor_value_info("scalar", T.BOOL, []),
        helper.make_value_info("rows", helper.make_sequence_type_proto(row)),
        helper.make_value_info("maybe", helper.make_optional_type_proto(helper.make_tensor_type_proto(T.INT64, [1]))),
        helper.make_tensor_value_info("large", T.FLOAT, [400]),
        helper.make_sparse_tensor_value_info("sparse", T.FLOAT, [9]),
    ]
    sparse = helper.make_sparse_tensor(helper.make_tensor("sparse", T.FLOAT, [1], [1]), helper.make_tensor("", T.INT64, [1], [4]), [9])
    graph = helper.make_graph(nodes, "every", inputs, [helper.make_empty_tensor_value_info("y")], initializers(), "doc", [], [sparse])

    leaky = helper.make_node("LeakyRelu", ["c"], ["out"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    body = [helper.make_node("Constant", [], ["c"], value=external("", "in-function.bin")), leaky]
    opsets = [helper.make_opsetid("", 17)]
    function = helper.make_function("", "Custom", ["in"], ["out"], body, opsets, ["slope"])
    made = helper.make_model(graph, ir_version=8, opset_imports=opsets, producer_name="test", model_version=0, functions=[function])
    helper.set_model_props(made, {"names": "{0: '猫'}", "empty": ""})
    return made


def main() -> None:
    pair = np.array([1, 2], "f")
    files: dict[str, Any] = {
        "every.onnx": model(),
        "sequence.pb": numpy_helper.from_list([pair, pair]),
        "map.pb": numpy_helper.from_dict({b"a": pair[0], b"b": pair[1]}),
        "optional.pb": numpy_helper.from_optional(pair),
        "none.pb": numpy_helper.from_optional(None, dtype=onnx.OptionalProto.TENSOR),
    }
    for name, message in files.items():
        (HERE / name).write_bytes(message.SerializeToString())
    (HERE / "every.bin").write_bytes(np.array([1, 2, 3], "<f4").tobytes())


if __name__ == "__main__":
    main()
