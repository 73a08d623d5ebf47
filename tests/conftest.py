import asyncio
import contextlib
import os
import subprocess
import sys
import threading

import hypothesis
import pytest

import tfseq
from tfseq.data.demo import news_site, shop_log

# Tests spend their time compiling, not in what is compiled. Commands that they start inherit this.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shop():
    """Train and validation sessions of a small made-up shop."""
    return tfseq.read_log(shop_log(sessions=1500, items=120)).split(0.2)


@pytest.fixture(scope="session")
def trained(shop):
    """Shared between tests: do not train it further."""
    model = tfseq.GRU4Rec(shop.train.vocabulary, units=24, batch_size=16, n_sample=64, max_history=6, seed=1)
    model.fit(model.batches(shop.train), epochs=5, shuffle=False, verbose=0)
    return model


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    tfseq.export_model(trained, folder)
    return folder


@pytest.fixture(scope="session")
def reranking(shop):
    """With its head. Shared between tests: do not train it further."""
    model = tfseq.GRU4Rec(shop.train.vocabulary, units=8, batch_size=16, n_sample=32, max_history=6, seed=1)
    model.fit(shop.train, verbose=0)
    return model


@pytest.fixture(scope="session")
def reranking_exported(reranking, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reranking")
    tfseq.export_model(reranking, folder)
    return folder


@pytest.fixture(scope="session")
def site():
    """The reads and the articles of a small made-up news site."""
    return news_site(readers=250, articles=160, days=6)


@pytest.fixture(scope="session")
def news(site):
    """Its train and validation news."""
    return tfseq.read_news(*site).split(0.2)


@pytest.fixture(scope="session")
def rare(news):
    """Shared between tests: do not train or refresh it."""
    model = tfseq.RARE(news.train, history_length=3, units=8, seed=0)
    model.fit(model.batches(news.train), epochs=3, shuffle=False, verbose=0)
    return model


@pytest.fixture(scope="session")
def rare_exported(rare, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rare")
    tfseq.export_model(rare, folder)
    return folder


@pytest.fixture(scope="session")
def write_project():
    """Writes a log, a test log and a quick config into a folder, and returns the config's path."""

    def write(folder):
        log = shop_log(sessions=900, items=120).to_pandas().astype({"item_id": str})
        # Awkward ids, and one that appears only among the newest clicks.
        log["item_id"] = log.item_id.replace({"tents-1": "007", "tents-2": "7", "maps-1": "NA", "maps-2": "=a b\nø"})
        log.loc[log.session_id.between(795, 800) & (log.groupby("session_id").cumcount() == 1), "item_id"] = "newest"
        log[log.session_id <= 800].to_csv(folder / "clicks.csv", index=False)
        log[log.session_id > 800].to_parquet(folder / "test.parquet")
        config = folder / "config.yaml"
        config.write_text(
            "model: {type: gru4rec, units: 16, batch_size: 16, n_sample: 32, gradient_steps: 2, epochs: 4}\n"
            "data: {events: clicks.csv, test_events: test.parquet}\n"
            "output: run\n"
        )
        return config

    return write


@pytest.fixture(scope="session")
def command():
    """Runs the real command line."""

    def run(*arguments, cwd=None):
        words = [sys.executable, "-m", "tfseq", *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, cwd=cwd, check=False)

    return run


@pytest.fixture(scope="module")
def start_server():
    """Starts the embedded server on free ports, in a thread of its own, for the rest of the module."""
    from tfseq.server.embedded import running

    loop, stack = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    (thread := threading.Thread(target=loop.run_forever)).start()

    def start(serving):
        return asyncio.run_coroutine_threadsafe(
            stack.enter_async_context(running(serving, port=0, rest_port=0)), loop
        ).result()

    yield start
    asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
