"""What a full run measures, most important first, and how many turns each contender gets."""

from tests.servers import ROOT

SQLITE, POSTGRESQL = "SQLite", "PostgreSQL"
RESULTS = ROOT / "build/benchmarks"
SHOPS = 10_000

TURNS = {
    POSTGRESQL: {
        "hits": 5,
        "replay": 3,
        "sale": 3,
        "functions": 5,
        "writes": 5,
        "misses": 5,
        "stampede": 5,
        "starting": 3,
        "scan": 1,
    },
    SQLITE: {"writes": 5, "misses": 5, "hits": 3, "replay": 1},
}


def result_file(folder, section, database):
    return folder / f"{section}-{database.lower()}.json"
