import json
import subprocess
import sys
from collections import defaultdict
from xml.etree import ElementTree

import pytest

from benchmarks import client, names, wrk
from benchmarks.sections.replay import count_stale
from tests.servers import ROOT

pytestmark = pytest.mark.own_servers


def test_a_quick_run_times_every_peer_and_draws_the_chart(tmp_path):
    wrk.program()
    chart = tmp_path / "speed.svg"
    command = [sys.executable, "-m", "benchmarks", "hits", "--quick", f"--chart={chart}"]

    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    head, _, first, *_ = (line.split(" | ") for line in run.stdout.splitlines() if "|" in line)
    cells, drawn = dict(zip(head, first, strict=True)), [*ElementTree.parse(chart).iter()]
    for name in [names.OURS, names.EMPTY, *names.PEERS]:
        assert float(cells[name].replace(",", "")) > 0
        assert {name, cells[name]} <= {element.text for element in drawn}


def test_only_an_old_answer_asked_for_after_the_write_returned_is_stale():
    def answer(request, sent, ended, day):
        body = json.dumps({"id": 1, "updated_at": f"2026-01-0{day}T00:00:00Z"}).encode()
        return client.Answer(request, sent, ended, b"HTTP/1.1 200 OK\r\n\r\n" + body)

    write, read = answer(client.patch(1, sold=5), 1, 3, day=2), client.shop(1)

    def stale(reading):
        return count_stale([write, reading], defaultdict(list))

    assert stale(answer(read, 4, 5, day=1)) == 1
    assert stale(answer(read, 2, 5, day=1)) == 0
    assert stale(answer(read, 4, 5, day=2)) == 0
