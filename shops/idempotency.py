"""Telling a repeated request from a new one."""

import json
import re
from hashlib import sha256

from shops.models import Receipt

KEY_PATTERN = "[ -~]{1,255}"


class KeyReused(Exception):
    """The caller has used this key before, for a different request."""


def bare_key(key: str) -> str:
    """`k` for both `k` and `"k"`, which is how the Idempotency-Key standard writes it."""
    quoted = re.fullmatch(r'"((?:[^"\\]|\\["\\])+)"', key)
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else key


def key_spellings(key: str) -> set[str]:
    """Each way in which this key may have been sent."""
    bare = bare_key(key)
    return {each for each in [bare, json.dumps(bare)] if bare_key(each) == bare} | {key}


def claim(key: object, content: object) -> tuple[Receipt, bool]:
    """The receipt for `key`, and whether it is new. KeyReused if it was for other `content`.

    Call it in the transaction that does the work. A twin of the request then waits here until
    that transaction ends, and a rollback frees the key.
    """
    digest = _digest(content)
    receipt, new = Receipt.objects.get_or_create(key=_digest(key), defaults={"content": digest})
    if receipt.content != digest:
        raise KeyReused
    return receipt, new


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()
