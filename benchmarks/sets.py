"""The three standard splits, each a folder with train.tsv.gz and test.tsv.gz."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import tfseq
from tfseq.config import load_config
from tfseq.recipes.gru4rec import GRU4RecSettings

# Each set, and the config that holds the authors' settings for it.
SETS = {"yoochoose1_64": "rsc15", "retailrocket": "retailrocket", "diginetica": "diginetica"}


def authors_settings(name: str) -> GRU4RecSettings:
    return load_config(Path(__file__).parents[1] / f"configs/paper-2018-{SETS[name]}.yaml").model


def read_set(data: Path, name: str) -> tuple[tfseq.Sessions, tfseq.Sessions]:
    train, test = (tfseq.read_log(data / name / f"{part}.tsv.gz").sessions for part in ("train", "test"))
    if name == "retailrocket":
        # Its published figures leave out each session's first prediction.
        test = replace(test, context=np.full_like(test.context, 2))
    return train, test
