import io
import sys
from collections import namedtuple
from unittest import mock

from django.core.management import CommandError, call_command

Result = namedtuple("Result", "status out err")


def run(*args, stdin=b"", **options):
    """Run a command in this process, as the shell would see it."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), "utf-8")):
        try:
            call_command(*map(str, args), stdout=out, stderr=err, **options)
        except CommandError as error:
            status = error.returncode
            err.write(str(error))
    return Result(status, out.getvalue().strip(), err.getvalue().strip())
