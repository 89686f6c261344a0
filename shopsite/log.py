from logging import Filter, LogRecord


class OnlyExceptions(Filter):
    """Drops the line that Django writes for each 503: an outage logs its own start and end."""

    def filter(self, record: LogRecord) -> bool:
        return bool(record.exc_info)


class NoTraceback(Filter):
    """For a caller's mistake, whose message says all that there is to know."""

    def filter(self, record: LogRecord) -> bool:
        record.exc_info = None
        return True
