"""One step of a model with the shapes of Llama 3.1 8B, in f16, with joined products and PyTorch's own attention."""

import functools
from collections.abc import Callable

import torch
from torch.nn import functional

HIDDEN, INNER, VOCABULARY, HEADS, KEY_HEADS, HEAD_SIZE = 4096, 14336, 128256, 32, 8, 128


def noise(*shape: int) -> torch.Tensor:
    return torch.empty(shape, device="cuda", dtype=torch.float16).uniform_(-0.03, 0.03)


@functools.cache
def weights(layers: int) -> tuple[list[list[torch.Tensor]], torch.Tensor, torch.Tensor]:
    shapes = [((HEADS + 2 * KEY_HEADS) * HEAD_SIZE, HIDDEN), (HIDDEN, HIDDEN), (2 * INNER, HIDDEN), (HIDDEN, INNER)]
    return [[noise(*shape) for shape in shapes] for _ in range(layers)], noise(VOCABULARY, HIDDEN), noise(VOCABULARY, HIDDEN)


def llama(layers: int, batch: int, past: int, new: int) -> Callable[[], object]:
    """`new` is 1, or `past` is 0."""
    blocks, embeddings, output = weights(layers)
    tokens = torch.randint(VOCABULARY, (batch, new), device="cuda")
    caches = [noise(2, batch, KEY_HEADS, past + new, HEAD_SIZE) for _ in blocks]
    angles = noise(new, HEAD_SIZE) * 100
    cos, sin, scale = angles.cos(), angles.sin(), torch.ones_like(embeddings[0])

    def norm(x: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x, (HIDDEN,), scale, 1e-5)

    def step() -> torch.Tensor:
        x = embeddings[tokens]
        for (qkv, attended, gate_up, down), (keys, values) in zip(blocks, caches):
            heads = functional.linear(norm(x), qkv).view(batch, new, -1, HEAD_SIZE).transpose(1, 2)
            qk = heads[:, :-KEY_HEADS]
            qk = torch.addcmul(qk * cos, qk.roll(HEAD_SIZE // 2, -1), sin)
            keys[:, :, past:], values[:, :, past:] = qk[:, HEADS:], heads[:, -KEY_HEADS:]
            y = functional.scaled_dot_product_attention(qk[:, :HEADS], keys, values, is_causal=new > 1, enable_gqa=True)
            x = x + functional.linear(y.transpose(1, 2).reshape(x.shape), attended)
            gate, up = functional.linear(norm(x), gate_up).chunk(2, -1)
            x = x + functional.linear(functional.silu(gate) * up, down)
        return functional.linear(norm(x[:, -1]), output).argmax(-1)

    return step
