"""Answers each line of JSON on stdin with the time, in ms, that PyTorch takes to replay that work as a CUDA graph."""

import json
import statistics
import sys
import time
from collections.abc import Callable

import timm
import torch
from llama import llama
from transformers import BertConfig, BertModel

MEASURE, REPEATS = 0.3, 20


def minilm(batch: int, length: int) -> Callable[[], object]:
    config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    model = BertModel(config, add_pooling_layer=False).cuda().eval()
    ids = torch.randint(1000, 21000, (batch, length), device="cuda")
    # The model would read a mask of two dimensions back to the host, which no graph can hold.
    mask, types = torch.zeros(batch, 1, 1, length, device="cuda"), torch.zeros_like(ids)
    return lambda: model(ids, mask, types)


def resnet50(*shape: int) -> Callable[[], object]:
    model, x = timm.create_model("resnet50").cuda().eval(), torch.randn(shape, device="cuda")
    return lambda: model(x)


def product(rows: int, columns: int, depth: int) -> Callable[[], object]:
    x, weights, y = (torch.rand(shape, device="cuda") * 2 - 1 for shape in [(rows, depth), (columns, depth), (rows, columns)])
    return lambda: [torch.mm(x, weights.T, out=y) for _ in range(REPEATS)]


def sample(graph: torch.cuda.CUDAGraph, duration: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + duration
    while time.perf_counter() < end or len(times) < 5:
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return times


@torch.no_grad()
def measure(name: str, sizes: list[int], precision: str, warm_up: float) -> float:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    work = {"minilm": minilm, "resnet50": resnet50, "product": product, "llama": llama}[name](*sizes)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    sample(graph, warm_up)
    return statistics.median(sample(graph, MEASURE)) / (REPEATS if name == "product" else 1)


torch.backends.cudnn.benchmark = True
for line in sys.stdin:
    print(measure(**json.loads(line)), flush=True)
