"""expect.py FOLDER: writes transformers' answers, in f32, for the models that checkpoints.ts has put there.

Needs torch, transformers, accelerate and gguf."""
import json
import pathlib
import sys

import torch
from transformers import AutoModelForCausalLM

PROMPTS = [[(5 + 37 * i) % 256 for i in range(length)] for length in (1, 16, 33, 83)]

torch.set_grad_enabled(False)
answers = {}
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    source = {"gguf_file": path.name} if path.is_file() else {}
    model = AutoModelForCausalLM.from_pretrained(path.parent if source else path, dtype=torch.float32, **source)
    greedy = []
    for prompt in PROMPTS:
        tokens = list(prompt)
        for _ in range(20):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
        greedy.append(tokens[len(prompt) :])
    scored = PROMPTS[2]
    logprobs = model(torch.tensor([scored])).logits[0].log_softmax(-1)
    scores = [round(float(logprobs[at, token]), 4) for at, token in enumerate(scored[1:])]
    answers[path.stem] = {"answers": greedy, "scores": scores}
(pathlib.Path(__file__).parent / "expected.json").write_text(json.dumps(answers))
