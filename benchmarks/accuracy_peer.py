"""Run by against_official.py in the peer's Python: trains the official PyTorch GRU4Rec, and measures it as it goes.

Arguments: the checkout, the set's folder, a parameter string, and how many clicks open a test session as history only.
Prints one line of JSON for each measured epoch. Measuring does not count as training time.
"""

import json
import re
import sys
import time

import numpy as np
import pandas as pd
import torch

checkout, folder, parameters, context = sys.argv[1:]
sys.path.insert(0, checkout)
import evaluation  # noqa: E402
import gru4rec_pytorch  # noqa: E402

MEASURED_EPOCHS = (1, 2, 3, 5, 10)
CUTOFF = 20
train, test = (pd.read_csv(f"{folder}/{part}.tsv.gz", sep="\t") for part in ("train", "test"))
# Its logQ table fails to build unless some item has the id 0.
train, test = (part.assign(ItemId=part.ItemId - train.ItemId.min()) for part in (train, test))
gru = gru4rec_pytorch.GRU4Rec(device=torch.device("cpu"))
epoch_seconds = []


@torch.no_grad()
def figures() -> dict[str, float]:
    """By tfseq's rules: unknown clicks are skipped, unknown targets are misses, and ties count against the model."""
    model = gru.model
    indices = gru.data_iterator.itemidmap
    items = test.assign(index=test.ItemId.map(indices).fillna(-1).astype(int)).sort_values("Time", kind="stable")
    sessions = sorted(items.groupby("SessionId")["index"].agg(list), key=len, reverse=True)
    ranks = []
    new_ranks = []
    shown = torch.zeros(len(indices), dtype=torch.bool)
    for first in range(0, len(sessions), 256):
        lanes = sessions[first : first + 256]
        states = torch.zeros(len(lanes), gru.layers[0])
        for step in range(1, len(lanes[0])):
            clicks = torch.tensor([lane[: step + 1] for lane in lanes if len(lane) > step])
            states = states[: len(clicks)]
            history = clicks[:, :-1]
            targets = clicks[:, -1:]
            moved = model.hidden_step(model.Wy(history[:, -1].clamp(min=0)), [states])
            states = torch.where(history[:, -1:] >= 0, moved, states)
            if step < int(context):
                continue
            # One more column, where unknown items score.
            scores = model.score_items(states, model.Wy.weight, model.By.weight)
            shown[scores.topk(CUTOFF).indices] = True
            scores = torch.nn.functional.pad(scores, (0, 1), value=-np.inf)
            own = scores.gather(1, targets % scores.shape[1])
            ranks.append((scores >= own).sum(1))
            is_new = ((history != targets) | (targets < 0)).all(1)
            new_ranks.append((scores.scatter_(1, history % scores.shape[1], -np.inf) >= own).sum(1)[is_new])
    found = {"coverage": shown.float().mean().item()}
    for prefix, rank in (("", torch.cat(ranks)), ("new_", torch.cat(new_ranks))):
        hits = (rank <= CUTOFF).double()
        found |= {f"{prefix}recall": hits.mean().item(), f"{prefix}mrr": (hits / rank).mean().item()}
    return found


def on_line(line: str) -> None:
    seconds = re.match(r"Epoch.*\(([\d.]+)s\)", line)
    if seconds:
        epoch_seconds.append(float(seconds[1]))
        if len(epoch_seconds) in MEASURED_EPOCHS:
            print(json.dumps({"epoch": len(epoch_seconds), "seconds": sum(epoch_seconds), **figures()}), flush=True)


# Its `fit` has no callbacks, but prints a line after each epoch.
gru4rec_pytorch.print = on_line
gru.set_params(**dict(pair.split("=") for pair in parameters.split(",")))
gru.fit(train)
started = time.perf_counter()
evaluation.batch_eval(gru, test, [CUTOFF])
print(json.dumps({"evaluation_seconds": time.perf_counter() - started}))
