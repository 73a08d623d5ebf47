"""Run by serving_latency.py in the peer's Python: the official PyTorch GRU4Rec's forward pass and top 20.

It gets item indices, not raw ids, and scores the catalogue only after each history's last click.
"""

import json
import sys
import time

import torch

sys.path.insert(0, sys.argv[1])
from gru4rec_pytorch import GRU4RecModel

items, units, batches = json.load(sys.stdin)
model = GRU4RecModel(items, [units]).eval()


def top_20(lengths: list[int]) -> None:
    states = torch.zeros(len(lengths), units)
    clicks = torch.arange(len(lengths))
    for remaining in range(max(lengths), 0, -1):
        under_way = sum(length >= remaining for length in lengths)
        states[:under_way] = model.hidden_step(model.Wy(clicks[:under_way]), [states[:under_way]])
    model.score_items(states, model.Wy.weight, model.By.weight).topk(20)


with torch.inference_mode():
    top_20(batches[0])
    started = time.perf_counter()
    for lengths in batches:
        top_20(lengths)
    print((time.perf_counter() - started) / len(batches))
