"""Prints onnxruntime's embedding for each list of token ids, one sentence at a time and so with no padding."""

import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
embeddings = []
for sentence in json.loads(sys.argv[2]):
    ids = np.array([sentence], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    embeddings.append((mean / np.linalg.norm(mean)).tolist())
print(json.dumps(embeddings))
