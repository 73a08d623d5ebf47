"""report.html in a real browser."""

import functools
import html
import http.server
import json
import os
import re
import shutil
import subprocess
import threading

import pytest

from tfseq.workflows.report.outcome import Outcome, Sample
from tfseq.workflows.store.layout import Run

HOSTILE = '<img src="/stolen"><script>document.title = "run"</script>' + "w" * 300
# The report runs no script, so a page around it does the looking.
LOOKER = """<iframe src="report.html" width="400" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({
    title: page.title, text: page.body.innerText, headings: all('h1, h2').map(each => each.innerText),
    foreign: all('img, script').length, bars: all('meter').map(each => each.value),
    points: all('circle').map(each => each.getBoundingClientRect().top),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe>"""


def looked_at(folder):
    """What a narrow window shows, and the paths that it asked for."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    asked = []

    class Files(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    (folder / "looker.html").write_text(LOOKER)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        flags = ["headless", "dump-dom", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
        flags += ["disable-background-networking", "disable-component-update", f"user-data-dir={folder / 'profile'}"]
        flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *["no-sandbox"] * (os.geteuid() == 0)]
        address = f"http://127.0.0.1:{server.server_port}/looker.html"
        try:
            page = subprocess.check_output([browser, *(f"--{flag}" for flag in flags), address], text=True, timeout=90)
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", page)[1])), set(asked) - {"/favicon.ico"}


def test_a_browser_shows_every_part_keeps_users_text_as_text_and_loads_nothing(project, tmp_path):
    outcome = Outcome.model_validate_json((project.parent / "run/metrics.json").read_bytes())
    outcome.samples.append(
        Sample(history=[(HOSTILE, HOSTILE)] * 2, items=[(HOSTILE, "")], attention=[0.25, 0.75], types=["view", HOSTILE])
    )
    part = outcome.validation.slices["repeats"]
    outcome.validation.slices.update({f"goal: {HOSTILE}": part, "cold items": part})
    outcome.anomalies = [HOSTILE]
    outcome.write(Run(tmp_path))
    seen, asked = looked_at(tmp_path)

    assert asked == {"/looker.html", "/report.html"}
    assert (seen["title"], seen["foreign"], seen["overflow"], seen["bars"]) == ("tfseq: version 1", 0, 0, [0.25, 0.75])
    assert seen["text"].count(HOSTILE) == 8
    parts = ["Served", "Anomalies", "Validation", "Test", "Learning", "Data", "Sample", "Time"]
    assert [re.match(r"\w+", heading)[0] for heading in seen["headings"]] == parts
    shown = [f"{100 * figures['mrr']:.2f}" for figures in outcome.validation.figures.values()]
    for text in (*shown, "after 1 click", "rarer items", "cold items", "has not seen", outcome.samples[0].items[0][0]):
        assert text in seen["text"]
    losses = [epoch["loss"] for epochs in outcome.training.values() for epoch in epochs]
    assert sorted(zip(seen["points"], losses, strict=True))[0][1] == max(losses)
