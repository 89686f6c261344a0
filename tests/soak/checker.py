"""Judges a history against P3 and P4.

There are two excuses. A write whose process could not reach Redis owes P4 instead of P3, and
P4's 2 s start again when the database returns (P8).
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf

from .history import Failure, Listing, Read, Tally, Write

P4_S = 2


@dataclass(frozen=True)
class Violation:
    promise: str
    stale_s: float
    read: Read


@dataclass
class Report:
    reads: Counter = field(default_factory=Counter)  # By source.
    kinds: Counter = field(default_factory=Counter)  # Of reads: rows, lists and pages.
    reads_by_process: defaultdict = field(default_factory=lambda: defaultdict(Counter))
    writes: Counter = field(default_factory=Counter)  # By the promise that they owed.
    violations: list = field(default_factory=list)
    failures: list = field(default_factory=list)  # Reads and writes that raised, with no excuse.
    excused_failures: int = 0
    worst_staleness_s: float = 0  # How long after a write a read still missed it.
    worst_excused_staleness_s: float = 0  # The same around a database fault.
    slowest_read_s: float = 0
    slowest_write_s: float = 0

    @property
    def share_past_memory(self):
        """Not counting reads that bypassed the cache, which try little of it."""
        through_the_cache = self.reads.total() - self.reads["bypass"]
        return (through_the_cache - self.reads["memory"]) / max(1, through_the_cache)

    def __str__(self):
        def parts(counts):
            return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())

        lines = [
            f"Reads:      {self.reads.total():,} ({parts(self.reads)})",
            f"            {parts(self.kinds)}; {self.share_past_memory:.0%} past memory",
            f"Writes:     {self.writes.total():,} ({parts(self.writes)})",
            f"Slowest:    read {self.slowest_read_s:.2f} s, write {self.slowest_write_s:.2f} s",
            f"Staleness:  {self.worst_staleness_s:.3f} s at worst"
            f" ({self.worst_excused_staleness_s:.3f} s around a database fault)",
            f"Failures:   {len(self.failures)}"
            f" (and {self.excused_failures:,} around a database fault)",
            *(f"  {failure}" for failure in self.failures[:10]),
            f"Violations: {len(self.violations)}",
            *(f"  {violation}" for violation in self.violations[:10]),
        ]
        return "\n".join(lines)

    __repr__ = __str__


def check(history, database_faults=(), since=-inf):
    """Report on what ended after `since`. `database_faults` are (start, end) pairs."""

    def near_database_fault(event):
        return any(
            start <= event.ended and event.began <= end + P4_S for start, end in database_faults
        )

    report, reads, listings = Report(), [], []
    writes = defaultdict(dict)
    for record in history:
        match record:
            case Write():
                writes[record.cell][record.version] = record
                if record.promise and record.returned > since:
                    report.writes[record.promise] += 1
                    took_s = record.returned - record.version
                    report.slowest_write_s = max(report.slowest_write_s, took_s)
            case _ if record.ended <= since:
                pass
            case Read():
                reads.append(record)
            case Listing():
                listings.append(record)
            case Tally():
                report.kinds.update(record.kinds)
                report.reads.update(record.sources)
                report.reads_by_process[record.process].update(record.sources)
                report.slowest_read_s = max(report.slowest_read_s, record.slowest_s)
            case Failure() if near_database_fault(record):
                report.excused_failures += 1
            case Failure():
                report.failures.append(record)

    shops = {cell for cell in writes if cell.startswith("shop")}
    for category, versions, *rest in listings:
        reads += (Read(cell, versions.get(cell), *rest, category) for cell in {*shops, *versions})
    _date_writes_in_doubt(writes, reads)
    cells = defaultdict(Cell, {name: Cell(each.values()) for name, each in writes.items()})
    for read in reads:
        missed = cells[read.cell].missed_by(read)
        if missed is None:  # It saw what was never committed.
            report.violations.append(Violation("P3", inf, read))
        elif missed:
            stale_s, excused = read.began - missed[0].returned, near_database_fault(read)
            if excused:
                report.worst_excused_staleness_s = max(report.worst_excused_staleness_s, stale_s)
            else:
                report.worst_staleness_s = max(report.worst_staleness_s, stale_s)
            if any(write.promise == "P3" for write in missed):
                report.violations.append(Violation("P3", stale_s, read))
            elif stale_s > P4_S and not excused:
                report.violations.append(Violation("P4", stale_s, read))
    return report


def _date_writes_in_doubt(writes, reads):
    """A write that raised, or whose writer was killed, had committed once a read saw it."""
    for read in sorted(reads, key=lambda read: read.ended):
        write = writes[read.cell].get(read.version)
        if write and not write.promise:
            writes[read.cell][read.version] = write._replace(promise="P4", returned=read.ended)


class Cell:
    def __init__(self, writes=()):
        self._versions = {0, *(write.version for write in writes)}
        self._writes = sorted(writes, key=lambda write: write.version)
        self._committed = sorted(write for write in writes if write.promise)

    def missed_by(self, read):
        """Newer writes that had returned when the read began. None if nobody wrote what it saw."""
        version = read.version
        if version is None:
            version = self._newest_absence(read)
        if version not in self._versions:
            return None
        first = bisect_right(self._committed, version, key=lambda write: write.version)
        last = bisect_right(self._committed, read.began, key=lambda write: write.version)
        return [write for write in self._committed[first:last] if write.returned < read.began]

    def _newest_absence(self, read):
        """The last version that would explain why the read did not find the shop."""
        begun = bisect_right(self._writes, read.ended, key=lambda write: write.version)
        for index in reversed(range(begun)):
            place = self._writes[index].place
            if place is None or read.within not in (None, place):
                return self._writes[index].version
        return 0
