"""Plays a list of requests, and checks each answer against its own request, which wrk cannot.

It shares the cores with the server, so it works on bare sockets.
"""

import json
import re
import selectors
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median, quantiles
from time import perf_counter

from benchmarks.names import ADMIN, CATEGORIES, WrongAnswer, opening
from tests.servers import HOST

CONNECTIONS = 32
PATIENCE_S = 60
LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.I)


@dataclass(slots=True)
class Request:
    data: bytes
    statuses: tuple
    expected: tuple  # Bytes that the answer must hold, in its head or its body.


@dataclass(slots=True)
class Answer:
    request: Request
    sent: float
    ended: float = 0
    data: bytes = b""

    @property
    def status(self):
        return int(self.data[9:12])

    @property
    def ms(self):
        return (self.ended - self.sent) * 1000

    def json(self):
        return json.loads(self.data.partition(b"\r\n\r\n")[2])


def request(path, *expected, method="GET", statuses=(200,), user=None, body=None, headers=()):
    headers, text = {"Host": HOST, **dict(headers)}, json.dumps(body) if body else ""
    if user:
        headers["Authorization"] = f"Token {user}"
    if body:
        headers |= {"Content-Type": "application/json", "Content-Length": len(text)}
    lines = [f"{method} {path} HTTP/1.1", *(f"{key}: {value}" for key, value in headers.items())]
    return Request("\r\n".join([*lines, "", text]).encode(), statuses, expected)


def shop(pk, *expected, **options):
    return request(f"/api/shops/{pk}/", opening(pk), *expected, **options)


def patch(pk, sold):
    return shop(pk, b'"sold":%d,' % sold, method="PATCH", user=ADMIN, body={"sold": sold})


def new_shop(pk, sold):
    body = {"name": f"Shop near {pk}", "category": f"category {pk % CATEGORIES}", "sold": sold}
    return request("/api/shops/", method="POST", statuses=(201,), user=ADMIN, body=body)


def page(query, *expected):
    return request(f"/api/shops/?{query}", b'"results":[', *expected)


def order(offer, buyer, statuses=(201,)):
    options = {"user": buyer, "body": {"quantity": 1}, "statuses": statuses}
    key = {"Idempotency-Key": f"offer-{offer}"}
    return request(f"/api/offers/{offer}/orders/", method="POST", headers=key, **options)


def play(site, requests, connections=CONNECTIONS):
    """The answers in the order asked. Each connection sends the next request when it is free."""
    waiting, answers = iter(requests), []

    def send_next(link):
        if (following := next(waiting, None)) is None:
            selector.unregister(link)
            return
        answers.append(Answer(following, perf_counter()))
        selector.modify(link, selectors.EVENT_READ, answers[-1])
        link.sendall(following.data)

    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        for _ in range(connections):
            link = stack.enter_context(socket.create_connection((HOST, site.port)))
            selector.register(link, selectors.EVENT_READ)
            send_next(link)
        while selector.get_map():
            if not (ready := selector.select(PATIENCE_S)):
                raise WrongAnswer(f"No answer within {PATIENCE_S} s.")
            for key, _ in ready:
                if _receive(key.fileobj, key.data):
                    send_next(key.fileobj)
    for answer in answers:
        _check(site, answer)
    return answers


def _receive(link, answer):
    """True once the answer is whole."""
    if not (more := link.recv(65536)):
        raise WrongAnswer(f"The server hung up on {answer.request.data[:80]}.")
    answer.data += more
    answer.ended = perf_counter()
    if (head := answer.data.find(b"\r\n\r\n")) < 0:
        return False
    length = LENGTH.search(answer.data, 0, head)
    return len(answer.data) >= head + 4 + (int(length[1]) if length else 0)


def _check(site, answer):
    asked = answer.request
    if answer.status not in asked.statuses or not all(x in answer.data for x in asked.expected):
        wanted = f"{asked.statuses} with {asked.expected[:3]}"
        raise WrongAnswer(
            f"{asked.data[:80]} should be {wanted}, but was {answer.data[:800]}.\n"
            f"The end of {site.env['BENCH_CONTENDER']}'s log:\n{site.output[-3000:]}"
        )


def median_ms(site, requests):
    """One at a time, on one connection."""
    return median(answer.ms for answer in play(site, requests, connections=1))


def per_second(answers):
    return len(answers) / (max(answer.ended for answer in answers) - answers[0].sent)


def p99_ms(answers):
    return quantiles([answer.ms for answer in answers], n=100, method="inclusive")[-1]
