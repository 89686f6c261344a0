import json
import shutil
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from benchmarks import client, names, wrk
from benchmarks.__main__ import measure
from benchmarks.report import Figure, Result, number
from benchmarks.sections import hits
from benchmarks.sections.replay import count_stale
from tests.servers import ROOT


def python(*args):
    command = [sys.executable, "-m", *args]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.own_servers
def test_a_quick_run_times_every_peer_and_fills_in_the_page_and_the_chart(tmp_path):
    wrk.program()
    shutil.copy(ROOT / "docs/benchmarks.md", tmp_path)

    printed = python(
        "benchmarks", "hits", "--quick", "--database=postgresql", f"--results={tmp_path}"
    )
    python("benchmarks.publish", f"--results={tmp_path}", f"--docs={tmp_path}")

    result = Result.load(tmp_path / "hits-postgresql.json")
    assert result.table() in printed
    assert result.figures[0].ratios() in (tmp_path / "benchmarks.md").read_text()
    drawn = {element.text for element in ElementTree.parse(tmp_path / "speed.svg").iter()}
    for name in [names.OURS, names.EMPTY, *hits.SHOP[-1]]:
        (rate,) = result.figures[0].samples[name]
        assert rate > 0
        assert {name, number(rate)} <= drawn


def test_a_section_that_fails_keeps_what_it_had_measured(tmp_path, monkeypatch):
    figure = Figure("A rate", {names.OURS: [1.0]})

    def run(lab):
        yield figure
        raise names.WrongAnswer

    monkeypatch.setattr(hits, "run", run)
    options = SimpleNamespace(results=tmp_path, turns=1, shops=1000, quick=True)

    assert not measure(SimpleNamespace(database="SQLite"), "hits", options)
    assert Result.load(tmp_path / "hits-sqlite.json").figures == [figure]


def test_a_ratio_is_to_the_best_peer_and_is_bold_when_that_peer_is_ahead():
    samples, peers = {names.OURS: [1, 4, 9], "low": [2], "high": [8]}, [["low", "high"]]

    assert Figure("A rate", samples, peers, more_is_better=True).ratios() == "**0.5x high**"
    assert Figure("A time", samples, [*peers, ["high"]]).ratios() == "**2x low**, 0.5x high"


@pytest.mark.parametrize("in_a_list", [False, True])
def test_only_an_old_answer_asked_for_after_the_write_returned_is_stale(in_a_list):
    def answer(request, sent, ended, day, listed=False):
        shop = {"id": 1, "updated_at": f"2026-01-0{day}T00:00:00Z"}
        body = json.dumps({"results": [shop | {"id": 2}, shop]} if listed else shop).encode()
        return client.Answer(request, sent, ended, b"HTTP/1.1 200 OK\r\n\r\n" + body)

    write = answer(client.patch(1, sold=5), 1, 3, day=2)

    def stale(sent, day):
        return count_stale(
            [write, answer(client.shop(1), sent, 5, day, in_a_list)], defaultdict(list)
        )

    assert stale(sent=4, day=1) == 1
    assert stale(sent=2, day=1) == 0
    assert stale(sent=4, day=2) == 0
