import asyncio
import contextlib
import fcntl
import functools
import io
import os
import shutil
import subprocess
import sys
import threading
from unittest import mock

import hypothesis
import pytest

import tfseq
from tfseq import cli
from tfseq.data import demo_shop
from tfseq.data.demo import news_site, shop_log

# Tests spend their time compiling, not in what is compiled. Commands that they start inherit this.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def unoptimised_graphs():
    """Optimising a scorer's graph takes longer than a test's few calls of it. Servers and spawned commands still do."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


@pytest.fixture(scope="session")
def shop():
    """Train and validation sessions of a small made-up shop."""
    return tfseq.read_log(shop_log(sessions=1500, items=120)).split(0.2)


@pytest.fixture(scope="session")
def full_shop():
    """The events and the catalogue of a small made-up shop with users, event types and items that nobody clicked."""
    return demo_shop.full_shop(users=500, items=120)


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Gives the folder of this name, which the first worker to ask for it fills."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder(name, fill):
        with (root / f"{name}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (root / f"{name}.lock").stat().st_size:
                (root / name).mkdir()
                fill(root / name)
                lock.write("filled")
        return root / name

    return folder


def shared_model(once, name, train):
    """Shared between tests: do not train or refresh it."""
    folder = once(name, lambda folder: train().save(folder / "model.keras"))
    import keras

    return keras.saving.load_model(folder / "model.keras", {"GRU4Rec": tfseq.GRU4Rec, "RARE": tfseq.RARE})


@pytest.fixture(scope="session")
def trained(once, shop):
    def train():
        model = tfseq.GRU4Rec(shop.train.vocabulary, units=24, batch_size=16, n_sample=64, max_history=6, seed=1)
        model.fit(model.batches(shop.train), epochs=5, shuffle=False, verbose=0)
        return model

    return shared_model(once, "trained", train)


@pytest.fixture(scope="session")
def exported(once, trained):
    return once("export", functools.partial(tfseq.export_model, trained))


@pytest.fixture(scope="session")
def reranking(once, shop):
    """With its head."""

    def train():
        model = tfseq.GRU4Rec(shop.train.vocabulary, units=8, batch_size=16, n_sample=32, max_history=6, seed=1)
        model.fit(shop.train, verbose=0)
        return model

    return shared_model(once, "reranking", train)


@pytest.fixture(scope="session")
def reranking_exported(once, reranking):
    return once("reranking_export", functools.partial(tfseq.export_model, reranking))


@pytest.fixture(scope="session")
def site():
    """The reads and the articles of a small made-up news site."""
    return news_site(readers=250, articles=160, days=6)


@pytest.fixture(scope="session")
def news(site):
    """Its train and validation news."""
    return tfseq.read_news(*site).split(0.2)


@pytest.fixture(scope="session")
def rare(once, news):
    def train():
        model = tfseq.RARE(news.train, history_length=3, units=8, seed=0)
        model.fit(model.batches(news.train), epochs=3, shuffle=False, verbose=0)
        return model

    return shared_model(once, "rare", train)


@pytest.fixture(scope="session")
def rare_exported(once, rare):
    return once("rare_export", functools.partial(tfseq.export_model, rare))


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
def project(once, write_project, spawn):
    """The config of a finished `tfseq train`, with what that printed in .said. Copy the folder to change it."""

    def train(folder):
        result = spawn("train", write_project(folder))
        assert result.returncode == 0, result.stderr
        (folder / ".said").write_text(result.stdout + result.stderr)

    return once("project", train) / "config.yaml"


@pytest.fixture
def project_copy(project, tmp_path):
    return shutil.copytree(project.parent, tmp_path / "copy") / "config.yaml"


@pytest.fixture(scope="session")
def spawn():
    """Runs the command line in a process of its own."""

    def run(*arguments, cwd=None):
        words = [sys.executable, "-m", "tfseq", *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, cwd=cwd, check=False)

    return run


@pytest.fixture(scope="session")
def command():
    """As `spawn`, in this process, which has imported TensorFlow already. Progress lines are not kept."""

    def run(*arguments, cwd="."):
        with (
            mock.patch("sys.argv", ["tfseq", *map(str, arguments)]),
            contextlib.chdir(cwd),
            contextlib.redirect_stdout(io.StringIO()) as stdout,
            contextlib.redirect_stderr(io.StringIO()) as stderr,
            pytest.raises(SystemExit) as end,
        ):
            cli.main()
        return subprocess.CompletedProcess(arguments, end.value.code, stdout.getvalue(), stderr.getvalue())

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
