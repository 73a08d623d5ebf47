"""A RARE pipeline folder of format 2, which holds hashes of its readers' ids, is migrated and continued."""

import gzip
import hashlib
import shutil
import tarfile
import time
import zipfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tfseq import Recommender
from tfseq.config import load_config
from tfseq.export.versions import read_manifest
from tfseq.workflows.steps.prepare import prepare
from tfseq.workflows.store.privacy import stored_news

REMOVED_READER = 125
HASHES = [hashlib.blake2b(str(reader).encode(), digest_size=8).digest() for reader in range(1, 301)]


def unpacked(folder):
    with tarfile.open(Path(__file__).parent / "v2/trained-site.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "site"


def files_with_hashes(run):
    numbers, found = np.frombuffer(b"".join(HASHES), "<i8"), set()
    for file in run.rglob("model.keras"):
        with zipfile.ZipFile(file) as archive, archive.open("assets/reads.parquet") as reads:
            if pd.read_parquet(reads).reader.isin(numbers).any():
                found.add(file)
    # As a protocol buffer spells them.
    spelt = [tf.train.Int64List(value=[number]).SerializeToString()[2:] for number in numbers]
    for file in run.rglob("*.gz"):
        records = gzip.decompress(file.read_bytes())
        if any(number in records for number in spelt):
            found.add(file)
    return found


def read_times(keras_file):
    return set(stored_news(keras_file).reads.times.astype("datetime64[us]").astype("datetime64[s]").astype(str))


def output_weights(keras_file):
    return keras.saving.load_model(keras_file).output_layer.kernel.numpy().tolist()


@pytest.fixture
def site(tmp_path):
    return unpacked(tmp_path)


@pytest.fixture(scope="module")
def continued(tmp_path_factory, command):
    """With two more days and without one reader, whose times it gives too."""
    folder = unpacked(tmp_path_factory.mktemp("stored"))
    reads = pd.concat(map(pd.read_csv, [folder / "days/first.csv", folder / "later/good.csv"]))
    is_removed = reads.user_id == REMOVED_READER
    reads[~is_removed].to_csv(folder / "days/first.csv", index=False)
    own_times = set(reads.timestamp[is_removed]) - set(reads.timestamp[~is_removed])
    own_times = {time.replace(" ", "T") for time in own_times}
    assert len(own_times & read_times(folder / "run/models/1/model.keras")) > 5
    result = command("train", folder / "config.yaml")
    assert result.returncode == 0, result.stderr
    return folder, own_times


@pytest.mark.parametrize("words", [["train"], ["refresh", "--block", "food-3"]])
def test_any_command_that_writes_removes_the_hashes_and_no_read(site, command, words):
    keras_file = site / "run/models/1/model.keras"
    assert len(files_with_hashes(site / "run")) == 6
    before = read_times(keras_file)
    result = command(words[0], site / "config.yaml", *words[1:])
    assert (result.returncode, files_with_hashes(site / "run")) == (0, set()), result.stderr
    assert read_times(keras_file) == before


def test_it_goes_on_warm_and_the_removed_reader_is_in_no_version(continued):
    folder, own_times = continued
    manifest = read_manifest(folder / "run/serving/2")
    figures = manifest["validation"]["figures"]
    assert (manifest["learnt"]["is_warm"], figures["live"]["mrr"] > figures["trending"]["mrr"]) == (True, True)
    kept = sorted(folder.glob("run/**/model.keras"))
    assert [(file.parent.name, own_times & read_times(file)) for file in kept] == [("1", set()), ("2", set())]
    assert not list(folder.glob("run/pipeline/**/Split-*/*s-*.gz"))


def test_a_rollback_keeps_todays_articles_and_shows_none_before_its_time(continued, command, tmp_path):
    folder = shutil.copytree(continued[0], tmp_path / "copy")
    (folder / "new.csv").write_text(f"id,title,published\nnow,Storm,\nsecret,Vote,{int(time.time()) + 36 * 3600}\n")
    assert command("refresh", folder / "config.yaml", "--articles", folder / "new.csv").returncode == 0
    today = set(Recommender.load(folder / "run").recommend([], 1000).items)
    assert "a copy of version 1" in command("rollback", folder / "config.yaml").stdout
    restored, history = Recommender.load(folder / "run"), ["science-131"]
    assert set(restored.recommend([], 1000).items) == today >= {"now", "science-199"}
    assert ("secret" in today, restored.recommend(history, candidates=["secret", "now"]).items) == (False, ["now"])

    first, second, fourth = (output_weights(folder / f"run/models/{version}/model.keras") for version in "124")
    assert first == fourth != second


def test_a_bad_day_is_kept_out_of_runs_and_refreshes(site, command):
    day = pd.read_csv(site / "later/good.csv")
    shuffled = day.assign(article_id=np.random.default_rng(0).permutation(day.article_id))
    shuffled.to_csv(site / "days/next.csv", index=False)
    for words in (["refresh", "--events", site / "days/next.csv"], ["train"]):
        result = command(words[0], site / "config.yaml", *words[1:])
        assert (result.returncode, "mixed up" in result.stderr) == (3, True), result
        (site / "run/set_aside.json").unlink()


def test_reads_count_once_their_articles_have_come(site, command):
    articles, day = pd.read_csv(site / "articles.csv"), pd.read_csv(site / "later/good.csv")
    shutil.copy(site / "later/good.csv", site / "days")
    articles[articles.published < "2025-03-06"].to_csv(site / "articles.csv", index=False)
    result = command("train", site / "config.yaml")
    assert (result.returncode, "known articles" in result.stderr) == (3, True), result
    articles.to_csv(site / "articles.csv", index=False)
    prepared = prepare(load_config(site / "config.yaml"))
    assert (prepared.plan.action, prepared.suspects.spans) == ("warm start", [])
    assert prepared.plan.learnt.events == len(pd.read_csv(site / "days/first.csv")) + len(day)
