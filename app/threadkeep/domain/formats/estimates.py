"""The tokens of what is not text."""

from typing import Any

from threadkeep.domain.formats import media


def of_media(node: dict[str, Any]) -> int:
    found = media.read(node)
    if found.kind == "image":
        return 100 if found.detail == "low" else 1_600
    return min(1_000 + len(found.data) // 100, 3_000)


def of_sealed(node: dict[str, Any], key: str) -> int:
    return 0 if key.lower().endswith("signature") or not isinstance(node[key], str) else min(len(node[key]) // 8, 2_000)


def applies_to(message: dict[str, Any]) -> bool:
    return any(media.inside(message))
