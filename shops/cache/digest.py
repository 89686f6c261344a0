from hashlib import blake2b


def digest(*parts: object) -> str:
    """A short name for these values, the same in every process."""
    return blake2b(repr(parts).encode(), digest_size=6).hexdigest()
