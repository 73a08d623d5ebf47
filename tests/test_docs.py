import argparse
import ast
import importlib
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from pyarrow import csv

from tfseq.data.demo import news_site, shop_log
from tfseq.recipes.gru4rec import GRU4REC_RECIPES

ROOT = Path(__file__).parents[1]


@pytest.fixture
def small_default(monkeypatch):
    """The examples then compile and train in a fraction of the time."""
    small = GRU4REC_RECIPES["default"] | {"units": [16], "batch_size": 32, "n_sample": 32, "gradient_steps": 1}
    monkeypatch.setitem(GRU4REC_RECIPES, "default", small)


@pytest.mark.usefixtures("small_default")
def test_the_python_examples_run(tmp_path, monkeypatch, capsys, start_server):
    monkeypatch.chdir(tmp_path)
    Path("tfseq-demo").mkdir()
    csv.write_csv(shop_log(sessions=600, items=100), "tfseq-demo/clicks.csv")
    Path("tfseq-news-demo").mkdir()
    for table, name in zip(news_site(readers=40, articles=60), ("reads", "articles"), strict=True):
        csv.write_csv(table, f"tfseq-news-demo/{name}.csv")
    for page in ("README.md", *(f"docs/{name}.md" for name in ("models", "extending", "news", "serving", "client"))):
        program = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
        if "127.0.0.1:8500" in program:
            program = program.replace("127.0.0.1:8500", start_server(Path("runs/notebook").absolute()).grpc_address)
        exec(program, {})
    assert "['tents-" in capsys.readouterr().out


@pytest.mark.usefixtures("small_default")
def test_the_shops_example_runs(tmp_path, monkeypatch, capsys, full_shop):
    monkeypatch.chdir(tmp_path)
    Path("tfseq-demo").mkdir()
    for table, name in zip(full_shop, ("clicks", "items"), strict=True):
        csv.write_csv(table, f"tfseq-demo/{name}.csv")
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/shop.md").read_text(), re.DOTALL)
    exec(program, {})
    titles = ast.literal_eval(capsys.readouterr().out.splitlines()[-1])
    assert len(titles) == 5
    assert set(titles) <= set(full_shop[1]["title"].to_pylist())


@pytest.mark.parametrize("name", ["gru4rec", "rare"])
@pytest.mark.slow
def test_a_notebook_runs_and_its_model_beats_the_baseline(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    nbformat.validate(notebook := nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4))
    exec("\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code"), {})
    model, baseline = re.search(r"\nmodel +(\S+).*\n\w+ +(\S+)", capsys.readouterr().out).groups()
    assert float(model) > float(baseline)


class ArgumentsAccepted(Exception):
    """Stops a benchmark before it does any work."""


@pytest.mark.parametrize("line", re.findall(r"-m (benchmarks\.[^#\n]*)", (ROOT / "docs/benchmarks.md").read_text()))
def test_a_benchmark_accepts_the_command_line_in_the_docs(line, monkeypatch):
    module, *arguments = line.split()
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser, arguments)
        raise ArgumentsAccepted

    monkeypatch.syspath_prepend(ROOT)
    main = importlib.import_module(module).main
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    with pytest.raises(ArgumentsAccepted):
        main()


def test_the_config_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/config_reference.py"], text=True)
    assert (ROOT / "docs/config.md").read_text() == made
