"""One worker, after it has read every shop."""

from benchmarks import client
from benchmarks.names import OURS, opening
from benchmarks.report import absolute

BATCH = 200


def run(lab):
    ours = lab[OURS]
    ours.restart_site()
    idle = ours.worker_mb()
    batches = [range(first, first + BATCH) for first in range(1, lab.shops, BATCH)]
    requests = [client.batch(pks, opening(pks[0]), opening(pks[-1])) for pks in batches]
    # One connection stays with one worker, whose tier is full if it has had to drop shop 2.
    *_, last = client.play(ours.site, [*requests, client.shop(2)], connections=1)
    row = absolute("Resident memory, MB", {OURS: [ours.worker_mb()]}, "< 200")
    full = b"detail=redis" in last.data
    yield row | {"When idle": f"{idle:.0f}", "Memory tier": "full" if full else "not full"}
