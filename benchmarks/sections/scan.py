"""A scan of ids that do not exist, 200 to a request, with reads of one hot shop in between."""

from benchmarks import client
from benchmarks.names import OURS
from benchmarks.report import Figure

IDS, BATCH = 100_000, 200


def run(lab):
    ours, half = lab[OURS], lab.scaled(IDS) // 2
    ours.empty_cache()
    site = ours.started_site()  # A new one, or memory that was freed earlier would hide growth.
    hot, hot_answers, sizes = client.shop(1), [], {}

    for scanned in (0, half, 2 * half):
        requests, first = [hot], lab.shops + 1 + scanned
        for start in range(first, first + half, BATCH) if scanned else ():
            requests += [client.page(f"ids={','.join(map(str, range(start, start + BATCH)))}"), hot]
        answers = client.play(site, requests, connections=1)
        hot_answers += [answer for answer in answers if answer.request is hot]
        with ours.redis.client() as redis:
            sizes[scanned] = {
                "A worker": max(process.memory_info().rss for process in site.processes()),
                "Redis": redis.info()["used_memory"],
            }
    site.close()

    for place in ["A worker", "Redis"]:
        for scanned, size in sizes.items():
            yield Figure(f"{place} after {scanned:,} ids, MB", {OURS: [size[place] / 1e6]})
    from_memory = sum(ours.says("memory") in answer.data for answer in hot_answers)
    yield Figure(
        "The hot shop's reads from memory, %", {OURS: [100 * from_memory / len(hot_answers)]}
    )
