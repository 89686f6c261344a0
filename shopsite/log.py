from logging import Filter, LogRecord
from urllib.parse import quote


class OnlyExceptions(Filter):
    """Drops the line that Django writes for each 503: an outage logs its own start and end."""

    def filter(self, record: LogRecord) -> bool:
        return bool(record.exc_info)


class NoTraceback(Filter):
    """For a caller's mistake, whose message says all that there is to know."""

    def filter(self, record: LogRecord) -> bool:
        record.exc_info = None
        return True


class QuotedPath(Filter):
    """granian decodes the path, with which a caller could forge a line of the access log."""

    def filter(self, record: LogRecord) -> bool:
        if isinstance(record.args, dict):
            record.args["path"] = quote(record.args["path"], encoding="latin-1", errors="replace")
        return True
