"""A stream of reads and PATCHes, from an empty cache and then again warm, in requests a second.

"No cache" competes only from cold. A pair is ours, then the best peer's.
Stale answers are summed over the turns. The stream with 10% writes is a quarter as long.
"""

import random
from collections import defaultdict
from datetime import datetime
from functools import partial
from itertools import accumulate, cycle, islice
from statistics import median

from benchmarks import client
from benchmarks.names import CACHES, OURS, PEERS
from benchmarks.report import beside_best, best_peer, column, number, verdict

ZIPF_EXPONENT = 1
WRITE_PERCENTS = [0, 1, 10]
HEADLINE = "warm", 1


def run(lab):
    for percent in WRITE_PERCENTS:
        requests, written = stream(lab, percent), defaultdict(lambda: defaultdict(list))
        for start, peers in {"cold": PEERS, "warm": CACHES}.items():
            # Only the figure that has a target gets more than one turn: all would take too long.
            is_headline = (start, percent) == HEADLINE
            rounds = lab.many_rounds if is_headline else 1
            turn = partial(replay, requests, written, start == "cold")
            results = lab.in_turns([OURS, *peers], turn, rounds=rounds)
            yield row(f"From {start}, {percent}% writes", results, is_headline)


def stream(lab, percent):
    pick, length = random.Random(7), lab.options.requests // (4 if percent == 10 else 1)
    if trace := lab.options.trace:
        pks = [(pk - 1) % lab.shops + 1 for pk in islice(cycle(trace), length)]
    else:
        by_rank = pick.sample(range(1, lab.shops + 1), lab.shops)
        weights = accumulate(rank**-ZIPF_EXPONENT for rank in range(1, lab.shops + 1))
        pks = pick.choices(by_rank, cum_weights=list(weights), k=length)
    writes = set(pick.sample(range(length), length * percent // 100))
    return [client.patch(pk, n) if n in writes else client.shop(pk) for n, pk in enumerate(pks)]


def replay(requests, written, from_cold, contender):
    client.play(contender.site, [client.shop(1)] * 64)  # It has been idle since its last turn.
    if from_cold:
        contender.empty_cache()
    contender.queries()
    answers = client.play(contender.site, requests)
    loads, drains = contender.queries()
    return {
        "rate": client.per_second(answers),
        "p99, ms": client.p99_ms(answers),
        "Loads": loads,
        "Drain queries": drains,
        "Stale": count_stale(answers, written[contender.name]),
    }


def count_stale(answers, written):
    """Reads older than a write that had been answered before they were sent.

    `updated_at` orders one shop's versions, because it is set while the row is locked.
    """
    reads = []
    for answer in answers:
        shop = answer.json()
        version = datetime.fromisoformat(shop["updated_at"])
        if answer.request.data.startswith(b"PATCH"):
            written[shop["id"]].append((answer.ended, version))
        else:
            reads.append((shop["id"], answer.sent, version))
    return sum(
        any(ended < sent and seen < version for ended, version in written[pk])
        for pk, sent, seen in reads
    )


def row(figure, results, is_headline):
    rates = column(results, lambda result: result["rate"])
    cells = beside_best(figure, rates, "≥ 2" if is_headline else None, best=max)
    pair = results[OURS], results[best_peer(rates, max)]
    for name, combine in {"p99, ms": median, "Loads": median, "Stale": sum}.items():
        cells[name] = " / ".join(number(combine(each[name] for each in side)) for side in pair)
    cells["Drain queries"] = number(median(each["Drain queries"] for each in results[OURS]))
    if any(each["Stale"] for each in results[OURS]):
        cells |= verdict("none stale", met=False)
    return cells
