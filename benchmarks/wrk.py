"""As many of one request as a server can answer, from wrk."""

import subprocess
from pathlib import Path

from benchmarks.client import CONNECTIONS
from benchmarks.names import WrongAnswer
from tests.servers import MissingProgram, find_program

SECONDS = 1


def program():
    try:
        return find_program("wrk")
    except MissingProgram:
        raise MissingProgram("Install wrk (sudo apt install wrk, or brew install wrk).") from None


def per_second(site, path, expected, token=None):
    """Every answer must be a 200 with the same body as the first, which must hold `expected`."""
    body = site.request(path, token=token).body
    if expected not in body:
        raise WrongAnswer(f"{path} was {body[:800]}.")
    script = Path(__file__).with_suffix(".lua")
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "--timeout=10s", f"-s{script}"]
    if token:
        options.append(f"-HAuthorization: Token {token}")
    command = [program(), *options, site.url + path, "--", body]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    answers, microseconds, wrong = map(int, output.splitlines()[-1].split())
    if wrong or not answers:
        raise WrongAnswer(f"{wrong} of {answers} answers for {path} were wrong:\n{output}")
    return answers / microseconds * 1e6
