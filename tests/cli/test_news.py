"""RARE through the real command line and real TFX."""

import json
import re
import shutil

import pandas as pd
import pytest
import tensorflow as tf

from tfseq import Recommender
from tfseq.export.servability import objections
from tfseq.export.versions import read_manifest

QUICK = ["--set", "model.history_length=2", "--set", "model.units=4"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory, spawn):
    folder = tmp_path_factory.mktemp("news")
    result = spawn("demo", "--model", "rare", "-o", folder, *QUICK)
    assert result.returncode == 0, result.stderr
    return folder, result


@pytest.mark.slow
def test_the_demo_pushes_a_model_that_beats_trending(demo):
    folder, result = demo
    metrics = json.loads((folder / "run/metrics.json").read_text())
    assert (metrics["version"], metrics["validation"]["protocol"], metrics["anomalies"]) == (1, "live", [])
    assert "Evaluator" in metrics["seconds"]
    assert metrics["validation"]["figures"]["model"]["hr"] > metrics["validation"]["figures"]["trending"]["hr"] + 0.1
    assert "cold users" in (folder / "run/report.html").read_text()
    sample = metrics["samples"][0]
    assert (sum(sample["attention"][-2:]), any(sample["attention"][:-2])) == (pytest.approx(1, abs=1e-3), False)
    assert sample["items"][0][1][:20] in (folder / "run/report.html").read_text()
    assert "after no read:" in result.stdout
    assert not re.search("click|session", result.stdout + (folder / "run/report.html").read_text(), re.IGNORECASE)


@pytest.mark.slow
def test_evaluate_repeats_the_runs_figures(demo, command):
    result = command("evaluate", demo[0] / "config.yaml", "--no-baselines", "--json")
    assert json.loads(result.stdout) == json.loads((demo[0] / "run/metrics.json").read_text())["validation"]


@pytest.mark.slow
def test_served_lists_are_measured_only_for_ten_places(demo, command):
    result = command("evaluate", demo[0] / "config.yaml", "--served", "-k", "5")
    assert (result.returncode, "top 10" in result.stderr) == (2, True)


@pytest.mark.slow
def test_refresh_brings_new_articles_and_reads_and_expires_old_ones(demo, command, tmp_path):
    folder = shutil.copytree(demo[0], tmp_path / "site")
    before, config = Recommender.load(folder / "run"), folder / "config.yaml"
    old = before.recommend([], k=1000).items
    (folder / "new.csv").write_text("id,title\nscoop,Glacier robot finds fossil\nquiet,Opera singer on tour\n")
    (folder / "quiet.csv").write_text("user,article,time\n")
    result = command("refresh", config, "--articles", folder / "new.csv", "--events", folder / "quiet.csv")
    assert "2 new articles, 0 new reads" in result.stdout, result.stderr
    second = Recommender.load(folder / "run").recommend(old[:2], k=1000)
    unseen = before.ranker.signatures["score_text"](
        history=tf.constant(["\t".join(old[:2])]),
        texts=tf.constant(["Opera singer on tour\tGlacier robot finds fossil"]),
        categories=tf.constant(["\t"]),
    )
    # A version moves all its unread articles by one amount.
    quiet, scoop = (second.scores[second.items.index(name)] for name in ("quiet", "scoop"))
    assert quiet - scoop == pytest.approx(float(unseen["scores"][0, 0] - unseen["scores"][0, 1]), abs=0.01)

    now = pd.Timestamp(read_manifest(folder / "run/serving/2")["now"])

    def refreshed_with(rows):
        pd.DataFrame(rows, columns=["user", "article", "time"]).to_csv(folder / "recent.csv", index=False)
        return command("refresh", config, "--events", folder / "recent.csv")

    def steady_reads(hours):
        minutes = range(1, 60 * hours, 4)
        read = ["scoop", "scoop", *old[:2]]
        return [(minute, read[minute // 4 % 4], now + pd.Timedelta(minutes=minute)) for minute in minutes]

    result = refreshed_with(steady_reads(46))
    assert (result.returncode, "from only" in result.stderr) == (3, True), result.stderr
    stray, unknown = (1, "quiet", now + pd.Timedelta(hours=56)), (1, "nowhere", now)
    result = refreshed_with([*steady_reads(10), stray, unknown])
    assert re.search("150 new reads, .* 1 dropped stray time, 1 dropped unknown article", result.stdout), result
    third = Recommender.load(folder / "run")
    live = third.recommend([], k=1000).items
    expired = [name for name in old if name not in live]
    assert (live[0], "quiet" in live, 0.1 < len(expired) / len(old) < 0.4) == ("scoop", True, True)
    assert third.recommend(expired[:1], candidates=expired[1:2]).items == expired[1:2]
    assert not objections(folder / "run/serving/3")
    assert sorted(path.name for path in (folder / "run/serving").iterdir()) == ["1", "2", "3"]


def test_init_and_inspect_count_unknown_reads_and_duplicate_articles(command, tmp_path):
    (tmp_path / "reads.csv").write_text("user,article,time\nu,a,1\nu,x,2\nu,b,3\nu,a,4\n")
    (tmp_path / "articles.csv").write_text("id,title\na,One\nb,Two\nb,Two again\n")
    result = command("inspect", "reads.csv", "--articles", "articles.csv", "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["dropped"] == {"unknown_article": 1, "repeat_read": 1, "duplicate_article_row": 1}
    assert command("init", "reads.csv", "--articles", "articles.csv", cwd=tmp_path).returncode == 0
    assert '  type: "rare"\n' in (tmp_path / "tfseq.yaml").read_text()


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("id,title\nx,One\n", ["data.articles=bad.csv"], "shares no id"),
        (
            "id,x,y\nfood-0,1,2\nfootball-0,1,2\nmusic-0,1,2\nscience-0,1,2\nweather-0,1,2\npolitics-0,1,2\n",
            ["data.vectors=bad.csv", "model.vector_size=3"],
            "have size 2",
        ),
        ("", ["data.articles=null"], "Set data.articles"),
        ("", ["model.type=gru4rec"], "takes no data.articles"),
    ],
)
@pytest.mark.slow
def test_bad_input_exits_2_and_writes_nothing(demo, command, text, settings, cause):
    (demo[0] / "bad.csv").write_text(text)
    result = command("train", demo[0] / "config.yaml", *(f"--set={setting}" for setting in [*settings, "output=other"]))
    assert (result.returncode, cause in result.stderr, (demo[0] / "other").exists()) == (2, True, False), result.stderr
