"""Drives the ONNX importer of the compiler's wheel. Its one argument is a JSON request.

Writes model.mlir, model.irpa where there are weights, and report.json to the request's folder.
"""

import json
import math
import os
import struct
import sys

REQUEST = json.loads(sys.argv[1])
sys.path.extend(REQUEST["packages"])

import onnx
import onnx.inliner
from iree.compiler import ir
from iree.compiler.extras import onnx_importer
from iree.compiler.tools.import_onnx.importer_externalization_overrides import IREENodeImporter, ParamData
from onnx import TensorProto, external_data_helper, numpy_helper

FUNCTION = "main"
OLDEST_OPSET = 17
# Smaller tensors stay in the program, where the compiler can read shapes and axes from them.
FEWEST_WEIGHT_ELEMENTS = 100
# A parameter file's layout for these differs from ONNX's or NumPy's.
INLINE_TYPES = {TensorProto.BOOL, TensorProto.INT4, TensorProto.UINT4, TensorProto.STRING}


class Refusal(Exception):
    """A fault of the request, with a message for its maker."""


def is_weight(tensor):
    return math.prod(tensor.dims) >= FEWEST_WEIGHT_ELEMENTS and tensor.data_type not in INLINE_TYPES


def walk_graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for child in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from walk_graphs(child)


def load_model(path, data_folder):
    """The model, and the names of its data files. Weights stay in those files, as protobuf stops at 2 GB."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise Refusal(f"it is not an ONNX model, or it is damaged or cut short ({error})")
    if not model.graph.output:
        raise Refusal("it has no graph with outputs")
    for value in model.graph.input:
        if value.type.HasField("tensor_type") and not value.type.tensor_type.HasField("shape"):
            raise Refusal(f'its input "{value.name}" has no shape; export it with one, whose sizes may be dynamic')

    data_files = set()
    for graph in walk_graphs(model.graph):
        if graph.sparse_initializer:
            name = graph.sparse_initializer[0].values.name
            raise Refusal(f'its weight "{name}" is sparse, which the compiler cannot read; export it with dense weights')
        constants = [attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t")]
        stays = [graph is model.graph and is_weight(tensor) for tensor in graph.initializer] + [False] * len(constants)
        for tensor, stays_outside in zip([*graph.initializer, *constants], stays):
            if not external_data_helper.uses_external_data(tensor):
                continue
            name = external_data_helper.ExternalDataInfo(tensor).location
            if not os.path.isfile(os.path.join(data_folder, name)):
                raise Refusal(f'its weights are in "{name}", which is missing; put that file beside the model')
            data_files.add(name)
            if not stays_outside:
                external_data_helper.load_external_data_for_tensor(tensor, data_folder)
                tensor.data_location = TensorProto.DEFAULT
                del tensor.external_data[:]
    return model, sorted(data_files)


def dimensions_of(values):
    return [dimension for value in values for dimension in value.type.tensor_type.shape.dim]


def fix_dimensions(model, sizes):
    known = sorted({dimension.dim_param for dimension in dimensions_of(model.graph.input)} - {""})
    for name in sizes:
        if name not in known:
            offered = f"its inputs have {', '.join(known)}" if known else "its inputs have no named dimension"
            raise Refusal(f'it has no dimension named "{name}"; {offered}')
    for graph in walk_graphs(model.graph):
        for dimension in dimensions_of([*graph.input, *graph.output, *graph.value_info]):
            if dimension.dim_param in sizes:
                dimension.dim_value = sizes[dimension.dim_param]
            elif dimension.dim_value < 0:
                # Some exporters write -1 for a dynamic dimension.
                dimension.ClearField("dim_value")


def upgrade(model, fallbacks):
    version = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), OLDEST_OPSET)
    if version >= OLDEST_OPSET:
        return model
    try:
        return onnx.version_converter.convert_version(model, OLDEST_OPSET)
    except Exception as error:
        fallbacks.append(f"the model stays at ONNX opset {version}, as the upgrade to {OLDEST_OPSET} failed: {error}")
        return model


class Importer(IREENodeImporter):
    """Collects the weights, since the wheel's own way to save them needs IREE's runtime."""

    weights = {}

    def import_initializer(self, initializer, extern_name=None):
        if is_weight(initializer):
            return super().import_initializer(initializer, extern_name)
        return onnx_importer.NodeImporter.import_initializer(self, initializer, extern_name)

    def sanitize_name(self, name):
        key = name.replace(":", "_") or "constant"
        return f"{key}.{len(self.weights)}" if key in self.weights else key

    def create_tensor_global(self, tensor):
        key = self.sanitize_name(tensor.name)
        made = super().create_tensor_global(tensor)
        self.weights[key] = tensor
        return made


def declaration(graph, function):
    """The compiler drops `iree.abi.name` from an ONNX function, but keeps a finished declaration."""

    def describe(name, torch_type):
        text = str(torch_type)
        if not text.startswith("!torch.vtensor<["):
            return f"%{name}: {text}"
        shape, element = text.removeprefix("!torch.vtensor<[").removesuffix(">").split("],")
        parts = [*filter(None, shape.split(",")), element.removeprefix("s")]
        return f"%{name}: tensor<{'x'.join(parts)}>"

    inputs = ", ".join(map(describe, graph.input_map, function.type.inputs))
    outputs = ", ".join(map(describe, graph.output_map, function.type.results))
    return f"sync func @{FUNCTION}({inputs}) -> ({outputs})"


def write_archive(path, weights, data_folder):
    """An .irpa file, with each tensor 64-byte aligned so that a runtime can use it in place."""
    header, entry = struct.Struct("<4sHH10Q"), struct.Struct("<QI8Q4x")
    align = lambda offset, to: -(-offset // to) * to
    names = [name.encode() for name in weights]
    entries_at = align(header.size, 16)
    names_at = entries_at + entry.size * len(names)
    names_size = sum(map(len, names))
    data_at = align(names_at + names_size, 4096)

    entries, name_offset, data_size = [], 0, 0
    with open(path, "wb") as file:
        for name, tensor in zip(names, weights.values()):
            # Reading external data stores it in the tensor, so a copy takes it and is dropped.
            copy = TensorProto()
            copy.CopyFrom(tensor)
            data = numpy_helper.to_array(copy, data_folder).tobytes()
            offset = align(data_size, 64)
            file.seek(data_at + offset)
            file.write(data)
            data_entry, unpadded = 2, entry.size - 4
            entries.append(entry.pack(unpadded, data_entry, 0, name_offset, len(name), 0, 0, 64, offset, len(data)))
            name_offset += len(name)
            data_size = offset + len(data)
        file.truncate(align(data_at + data_size, 4096))
        segments = (entries_at, names_at - entries_at, names_at, names_size, data_at, data_size)
        file.seek(0)
        file.write(header.pack(b"IRPA", 0, 0, header.size, 0, 0, len(names), *segments).ljust(entries_at, b"\0"))
        file.write(b"".join(entries + names))


def import_model(source, folder, sizes):
    data_folder = os.path.dirname(source)
    fallbacks = []
    model, data_files = load_model(source, data_folder)
    if model.functions:
        # The upgrade of an opset drops a model's own functions.
        model = onnx.inliner.inline_local_functions(model)
    fix_dimensions(model, sizes)
    model = onnx.shape_inference.infer_shapes(upgrade(model, fallbacks), data_prop=True)
    model.graph.name = FUNCTION

    context = ir.Context()
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=context).operation
    settings = ParamData(None, FEWEST_WEIGHT_ELEMENTS, REQUEST["scope"], data_folder, "", None)
    importer = IREENodeImporter.define_function(info.main_graph, module, settings)
    # That factory makes its own class, whichever it is called on.
    importer.__class__ = Importer
    function = module.regions[0].blocks[0].operations[0]
    importer.import_all()
    with context:
        text = ir.StringAttr.get(declaration(info.main_graph, function))
        function.attributes["iree.reflection"] = ir.DictAttr.get({"iree.abi.declaration": text})
    module.verify()

    with open(os.path.join(folder, "model.mlir"), "w", encoding="utf-8") as file:
        file.write(module.get_asm(assume_verified=True))
    if importer.weights:
        write_archive(os.path.join(folder, "model.irpa"), importer.weights, data_folder)
    return {"dataFiles": data_files, "fallbacks": fallbacks}


def main():
    try:
        report = import_model(REQUEST["source"], REQUEST["folder"], REQUEST["dimensions"])
    except (Refusal, onnx_importer.OnnxImportError, onnx.checker.ValidationError) as refusal:
        report = {"refusal": str(refusal)}
    with open(os.path.join(REQUEST["folder"], "report.json"), "w", encoding="utf-8") as file:
        json.dump(report, file)


main()
