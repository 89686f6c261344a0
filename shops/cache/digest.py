from hashlib import blake2b


def digest(*parts: object, size: int = 16) -> str:
    """A name of `size` bytes, in hex, for these values. It is the same in every process."""
    return blake2b(repr(parts).encode(), digest_size=size).hexdigest()
