import io
import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from threadkeep.domain.encoding import open_text
from threadkeep.domain.errors import Refusal
from threadkeep.domain.transfer import records, transcripts

PIECES = [b"[", b"]", b"{", b"}", b",", b"\n", b"\r", b'"', b"\xff\xfe", b"\0", b"1e999999999999999999999", b"NaN"]
PIECES += [
    b'{"role":"user"}',
    b'{"messages":',
    b'{"record":',
    b'"\\ud800"',
    records.encode(records.Header(scope="thread")),
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=12))
def test_any_bytes_are_read_or_refused_with_a_line(pieces):
    text = open_text(io.BytesIO(b"".join(pieces)))
    try:
        list(records.read(text)) if records.is_export(text) else transcripts.verify(text)
    except Refusal as refusal:
        assert refusal.facts["line"] >= 1  # noqa: PT017


@given(st.lists(st.text(), min_size=1, max_size=4), st.sampled_from([None, 1]), st.integers(1, 9000), st.data())
def test_a_list_is_read_whole_and_never_when_cut(texts, indent, repeat, data):
    messages = [{"role": "user", "content": text * repeat} for text in texts]
    file = json.dumps(messages, indent=indent).encode()
    assert [message for _, message in transcripts.messages(open_text(io.BytesIO(file)))] == messages
    with suppress(Refusal):
        assert not transcripts.verify(open_text(io.BytesIO(file[: data.draw(st.integers(0, len(file) - 1))])))
