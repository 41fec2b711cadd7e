"""Reads JSON from a file however it was saved, a bounded piece at a time, and knows the line of each piece."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from threadkeep.domain import encoding, jsontext, limits
from threadkeep.domain.errors import Code, Refusal

LINE_BYTES = 2 * limits.BODY_BYTES
"""Room for the largest artifact in base64."""
_DEPTH = limits.JSON_DEPTH + 4
"""A record wraps what was written in a few levels of its own."""
_READ = 64 * 1024
_SPACE = re.compile(r"[ \t\n\ufeff]*")
_extent = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


def damaged(line: int, fault: str) -> Refusal:
    return Refusal(Code.INVALID_IMPORT, f"Line {line}: {fault}", line=line)


def too_long(line: int) -> Refusal:
    detail = f"Line {line}: a line or message may be {LINE_BYTES // 2**20} MiB. Put each message on a line of its own."
    return Refusal(Code.BODY_TOO_LARGE, detail, limit="line_bytes", line=line)


def lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, trimmed, with their numbers."""
    for number, line in enumerate(iter(lambda: text.readline(LINE_BYTES + 1), ""), start=1):
        if len(line) > LINE_BYTES:
            raise too_long(number)
        if trimmed := line.strip(" \t\n\ufeff"):
            yield number, trimmed


def parse(line: int, source: str) -> Any:
    if bad := encoding.bad_line(source, line):
        raise damaged(bad, "this is not Unicode text. Save the file as UTF-8.")
    try:
        value = jsontext.loads(source)
    except json.JSONDecodeError as error:
        raise _not_json(line + error.lineno - 1, error) from None
    except (ValueError, ArithmeticError):
        raise damaged(line, "a number is NaN, infinite or thousands of digits long.") from None
    except RecursionError:
        raise _too_deep(line) from None
    if jsontext.deeper_than(_DEPTH, value):
        raise _too_deep(line)
    return value


def _not_json(line: int, error: json.JSONDecodeError) -> Refusal:
    return damaged(line, f"this is not valid JSON ({error.msg.removesuffix(' at')}). The file is cut short or damaged.")


def _too_deep(line: int) -> Refusal:
    return damaged(line, f"JSON may be nested {limits.JSON_DEPTH} deep.")


class JsonReader:
    """The JSON values of a text with their first lines, whatever its layout. A list gives its items one by one."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._buffer, self._at, self._line = text, "", 0, 1

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        while first := self._peek():
            if first != "[":
                yield self._value()
                continue
            self._at += 1
            more = self._peek() != "]"
            while more:
                yield self._value()
                if (mark := self._peek()) not in (",", "]"):
                    raise damaged(self._line, "the list lacks a comma or its end. The file is cut short or damaged.")
                more = mark == ","
                self._at += more
            self._at += 1

    def _fill(self) -> bool:
        """Doubles what is at hand, so that trying a long value again and again takes linear time."""
        rest = self._buffer[self._at :]
        if len(rest) > LINE_BYTES:
            raise too_long(self._line)
        if more := self._text.read(max(_READ, min(len(rest), LINE_BYTES + 1 - len(rest)))):
            self._buffer, self._at = rest + more, 0
        return bool(more)

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _peek(self) -> str:
        while True:
            if space := _SPACE.match(self._buffer, self._at):
                self._advance(space.end())
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def _value(self) -> tuple[int, Any]:
        self._peek()
        while True:
            try:
                _, end = _extent(self._buffer, self._at)
            except RecursionError:
                raise _too_deep(self._line) from None
            except json.JSONDecodeError as error:
                # No token spans lines, so more text cannot mend a fault on a line that has ended.
                if self._buffer.find("\n", error.pos) >= 0 or not self._fill():
                    read = self._buffer[self._at : error.pos + 1].rstrip()
                    raise _not_json(self._line + read.count("\n"), error) from None
            else:
                line, source = self._line, self._buffer[self._at : end]
                self._advance(end)
                return line, parse(line, source)
