"""Head-and-tail excerpts, marked with where the whole can be fetched."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from threadkeep.domain import jsontext, quoting
from threadkeep.domain.context.units import Piece, Unit
from threadkeep.domain.formats import Message, content, is_system

T = TypeVar("T")

SHORTEST = 270
"""The fewest characters that an excerpt keeps."""
_CHARACTERS_PER_TOKEN_AT_MOST = 10
_MANY_PARTS = 8


def of_text(text: str, characters: int, where: str) -> str:
    mark_length = len(where) + 60
    if len(text) <= characters + mark_length:
        return text
    head, tail = quoting.ends(text, characters)
    left_out = len(text) - len(head) - len(tail)
    return f"{head}\n[… excerpt: {left_out} characters left out. Fetch the whole: GET {where} …]\n{tail}"


def longest_within(allowance: int, cut: Callable[[int], T], size: Callable[[T], int]) -> T:
    """About the longest cut that fits the allowance, or else the shortest."""
    best, low, high = cut(SHORTEST), SHORTEST, allowance * _CHARACTERS_PER_TOKEN_AT_MOST
    if size(best) > allowance:
        return best
    while high - low > max(16, low // 32):
        middle = (low + high) // 2
        if size(trial := cut(middle)) <= allowance:
            best, low = trial, middle
        else:
            high = middle
    return best


def of_unit(unit: Unit, allowance: int, path: str) -> Unit:
    """The unit with its longest texts cut. Media is given up only if cutting the text is not enough."""
    if unit.tokens <= allowance or is_system(unit.pieces[0].message):
        return unit

    def cut(characters: int, keep_media: bool) -> Unit:
        return replace(unit, pieces=[_of_piece(piece, characters, keep_media, path) for piece in unit.pieces])

    keep_media = cut(SHORTEST, True).tokens <= allowance
    return longest_within(allowance, lambda characters: cut(characters, keep_media), lambda unit: unit.tokens)


def _of_piece(piece: Piece, characters: int, keep_media: bool, path: str) -> Piece:
    if not piece.seqs:
        return piece
    where = ", ".join(f"{path}/events/{seq}" for seq in piece.seqs[:3])
    message = _Cutter(characters, keep_media, where).node(piece.message)
    if message == piece.message:
        return piece
    shorter = Piece.made(message, piece.seqs)
    return shorter if shorter.tokens < piece.tokens else piece


class _Cutter:
    def __init__(self, characters: int, keep_media: bool, where: str) -> None:
        self._characters = characters
        self._keep_media = keep_media
        self._where = where

    def node(self, node: Message) -> Message:
        if content.kind(node) in (*content.THINKING, "reasoning"):
            return node
        if content.is_media(node):
            return node if self._keep_media else self._placeholder(node)
        return {key: item if content.is_sealed(node, key) else self._field(key, item) for key, item in node.items()}

    def _field(self, key: str, value: Any) -> Any:
        if key in content.ARGUMENT_KEYS and isinstance(value, dict):
            return self._arguments(value)
        if key == "arguments" and isinstance(value, str) and len(value) > self._characters:
            parsed = jsontext.embedded(value)
            return self._text(value) if parsed is None else jsontext.dumps(self._arguments(parsed))
        if isinstance(value, list) and len(value) > _MANY_PARTS and all(map(content.is_text, value)):
            value = [{**value[0], "text": "\n".join(part["text"] for part in value)}]
        if isinstance(value, list):
            return [self.node(item) if isinstance(item, dict) else self._json(item) for item in value]
        return self.node(value) if isinstance(value, dict) else self._json(value)

    def _arguments(self, arguments: Any) -> Any:
        """Arguments stay valid JSON. Where cutting their strings is not enough, one string stands for them."""
        shorter = self._json(arguments)
        if len(jsontext.dumps(shorter)) <= 4 * (self._characters + len(self._where) + 100):
            return shorter
        return {"excerpt": self._text(jsontext.dumps(arguments))}

    def _json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._json(item) for item in value]
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        return of_text(text, self._characters, self._where)

    def _placeholder(self, media: Message) -> Message:
        kind = content.kind(media)
        if kind in ("computer_screenshot", "image_generation_call"):
            return media  # The provider takes nothing else in their place.
        text = f"[… {kind} left out. Fetch the whole: GET {self._where} …]"
        return {"type": "input_text" if kind in ("input_image", "input_file") else "text", "text": text}
