"""Django crashes on a media type's parameter in an unknown encoding, before any middleware runs."""

import re

_ENCODED_PARAMETER = re.compile(r";[^;,=]*\*\s*=[^;,]*")


def without_encoded_parameters(header: str) -> str:
    """No media type of ours takes one."""
    return _ENCODED_PARAMETER.sub("", header)
