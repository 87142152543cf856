"""Stable hashes: the same on every machine and in every release."""

import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    """128 bits of the SHA-256 of a JSON value, in hexadecimal."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def derive_seed(*parts: Any) -> int:
    """A 64-bit seed that depends on these JSON values alone."""
    return int(digest(parts)[:16], 16)
