import re
import subprocess
import sys
from pathlib import Path

from pyarrow import csv

from tfseq.data.demo import shop_log

ROOT = Path(__file__).parents[1]


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("tfseq-demo").mkdir()
    csv.write_csv(shop_log(sessions=600, items=100), "tfseq-demo/clicks.csv")
    for page in ("README.md", "docs/models.md", "docs/serving.md"):
        exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)), {})
    assert "['tents-" in capsys.readouterr().out


def test_the_config_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/config_reference.py"], text=True)
    assert (ROOT / "docs/config.md").read_text() == made
