"""Writes an opset 11 model with a function of its own, and its weights in a second file.

Arguments: its path, the value of every weight, and perhaps a flaw: "shapeless" or "sparse".
"""

import os
import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

path, weight = sys.argv[1], float(sys.argv[2])
nodes = [
    helper.make_node("MatMul", ["input:0", "layer/w"], ["product"]),
    helper.make_node("Add", ["product", "bias"], ["biased"]),
    # Its axes are an attribute only below opset 13, a form that the compiler refuses.
    helper.make_node("Unsqueeze", ["biased"], ["scores"], axes=[1]),
    helper.make_node("Double", ["pixels"], ["2.doubled"], domain="local"),
]
inputs = [
    helper.make_tensor_value_info("input:0", TensorProto.FLOAT, ["batch", 50]),
    helper.make_tensor_value_info("pixels", TensorProto.UINT8, [2]),
]
outputs = [
    helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 1, 3]),
    helper.make_tensor_value_info("2.doubled", TensorProto.UINT8, [2]),
]
weights = [
    numpy_helper.from_array(np.full((50, 3), weight, np.float32), "layer/w"),
    numpy_helper.from_array(np.array([1, 2, 3], np.float32), "bias"),
]
graph = helper.make_graph(nodes, "a graph", inputs, outputs, weights)
if "shapeless" in sys.argv:
    graph.input[1].type.tensor_type.ClearField("shape")
if "sparse" in sys.argv:
    indices = numpy_helper.from_array(np.arange(3))
    graph.sparse_initializer.append(helper.make_sparse_tensor(graph.initializer.pop(), indices, [3]))
opsets = [helper.make_opsetid("", 11), helper.make_opsetid("local", 1)]
double = helper.make_function("local", "Double", ["x"], ["y"], [helper.make_node("Add", ["x", "x"], ["y"])], opsets[:1])
model = helper.make_model(graph, opset_imports=opsets, functions=[double], ir_version=8)

data = os.path.join(os.path.dirname(path), "weights.data")
if os.path.exists(data):
    os.remove(data)
onnx.save(model, path, save_as_external_data=True, location="weights.data", size_threshold=0)
