"""The hashes by which a resumed run knows its posterior."""

import hashlib
import json


def digest(content: object) -> str:
    """Of bytes, or of lists and dicts of numbers and text. It depends on no class's layout."""
    return hashlib.sha256(content if isinstance(content, bytes) else json.dumps(content).encode()).hexdigest()
