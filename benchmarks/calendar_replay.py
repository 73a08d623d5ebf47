"""Replays Globo's 16 days through `tfseq train`, a day at a time and with no setting. Some days are changed."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import odd_days
from benchmarks.odd_days import DAY

DAYS = 16
# By day, counted from 1: its name, the change, and whether it is sound.
ODD_DAYS = {
    4: ("sale", odd_days.sale, True),
    6: ("shuffled items", odd_days.shuffled, False),
    8: ("stray clock", odd_days.stray_clock, True),
    10: ("changed ids", odd_days.changed_ids, False),
    13: ("each click twice", odd_days.logged_twice, False),
}
CONFIGS = {
    "gru4rec": "data: {events: days}\noutput: run\n",
    "rare": "model: {type: rare}\ndata: {events: days, articles: articles.csv}\noutput: run\n",
}


def write_project(globo: Path, folder: Path, model: str) -> None:
    (folder / "days").mkdir(parents=True)
    (folder / "config.yaml").write_text(CONFIGS[model])
    articles = pd.read_csv(globo / "articles.tsv.gz", sep="\t")
    # Globo gives no text, so a word for the category stands in.
    articles.assign(title="section" + articles.category.astype(str)).to_csv(folder / "articles.csv", index=False)


def days_of(globo: Path, nth_user: int, owner: str) -> list[pd.DataFrame]:
    """The last day also holds the clicks that Globo has dated weeks later."""
    reads = pd.read_csv(globo / "reads.tsv.gz", sep="\t")
    numbers = ((reads.time - reads.time.min()) // DAY).clip(upper=DAYS - 1)
    events = pd.DataFrame({"owner": reads[owner], "item": reads.item_id.astype(str), "time": reads.time})
    return [day for _, day in events[reads.user_id % nth_user == 0].groupby(numbers)]


def train(folder: Path) -> tuple[int, str]:
    """The exit code, and what came of the run."""
    result = subprocess.run(
        [sys.executable, "-m", "tfseq", "train", "config.yaml"], cwd=folder, capture_output=True, text=True, check=False
    )
    if result.returncode or "Pushed" not in result.stdout:
        return result.returncode, (result.stderr or result.stdout).strip().splitlines()[-1]
    outcome = json.loads((folder / "run/metrics.json").read_text())
    manifest = json.loads((folder / f"run/serving/{outcome['version']}/assets.extra/tfseq.json").read_text())
    validation = outcome["validation"]
    names = [name for name in ("model", "live", validation["baseline"]) if name in validation["figures"]]
    figures = ", ".join(f"{name} {100 * validation['figures'][name]['mrr']:.1f}" for name in names)
    return 0, f"version {outcome['version']}, {manifest['default_candidates']:,} items; MRR: {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globo", type=Path, help="the folder with reads.tsv.gz and articles.tsv.gz")
    parser.add_argument("model", choices=list(CONFIGS))
    parser.add_argument("--nth-user", type=int, default=20, help="one in so many users is replayed")
    parser.add_argument("--folder", type=Path, help="a new folder in which the run is kept")
    arguments = parser.parse_args()
    owner = "user_id" if arguments.model == "rare" else "session_id"
    days = days_of(arguments.globo, arguments.nth_user, owner)
    wrong_days = []
    with tempfile.TemporaryDirectory() as scratch:
        write_project(arguments.globo, folder := arguments.folder or Path(scratch), arguments.model)
        for number, day in enumerate(days, 1):
            name, change, is_sound = ODD_DAYS.get(number, ("", odd_days.as_it_was, True))
            events = change(day).rename(columns={"owner": owner})
            events.to_csv(folder / f"days/{number:02}.csv", index=False)
            code, result = train(folder)
            print(f"| {number} | {name} | {len(events):,} | {code} | {result} |", flush=True)
            if result.startswith("version") != is_sound:
                wrong_days.append(number)
    sys.exit(f"Wrong on days {wrong_days}" if wrong_days else 0)


if __name__ == "__main__":
    main()
