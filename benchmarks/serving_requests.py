"""The model and the requests of the serving benchmarks."""

from pathlib import Path

import numpy as np

import tfseq
from benchmarks.sets import read_set


def export_diginetica(data: Path, folder: Path, **settings) -> None:
    """Trained for one epoch: how long an answer takes does not depend on how good it is."""
    train, _ = read_set(data, "diginetica")
    model = tfseq.GRU4Rec(train.vocabulary, seed=0, **settings)
    model.fit(train, epochs=1, verbose=0)
    tfseq.export_model(model, folder)


def real_histories(data: Path) -> list[list[str]]:
    """What a shop would have asked after each click of Diginetica's test sessions, shuffled."""
    sessions = tfseq.read_log(data / "diginetica/test.tsv.gz").sessions.to_lists().to_pylist()
    histories = [session[:end] for session in sessions for end in range(1, len(session))]
    return [histories[place] for place in np.random.default_rng(0).permutation(len(histories))]
