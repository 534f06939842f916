"""Seeds for pieces of work, so that a result depends on neither their order nor the number of workers."""

import hashlib


def derive_seed(seed: int, *names: object) -> int:
    """A 31-bit seed for the piece of work that `names` identify, such as a model and a participant."""
    digest = hashlib.sha256(repr([str(part) for part in (seed, *names)]).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1
