from dataclasses import replace

import pytest

from tests.faults.checker import Context, Entry, Erasure, History, Turn, Write, check

A1, A2, HANDOVER, B = Entry(1, "a1", "a1"), Entry(2, "a2", "a2"), Entry(3, "h", None), Entry(4, "b", "b")
LOG = [A1, A2, HANDOVER, B]
FIRST = Write(("a1", "a2"), 0, 1, ((1, "a1"), (2, "a2")))
SECOND = Write(("b",), 2, 3, ((4, "b"),), expected_seq=2)
REFUSED = Write(("c",), 2, 3, None, expected_seq=0)
SOUND = History([FIRST, SECOND, REFUSED], [LOG], LOG)

ERASURE = Erasure(("a2",), 1.2, 1.5, (2,))
ERASED_LOG = [A1, Entry(2, "a2", None, erased=True), HANDOVER._replace(type="events.erased"), B]
TURN = Turn(("b",), 2, [Context("c", ("a1", "b"))] * 2)
ERASED = History([FIRST, SECOND], [LOG, ERASED_LOG], ERASED_LOG, [TURN], [ERASURE], {"a1", "b"})


def test_a_sound_history_has_no_anomaly():
    assert check(SOUND) == []


def test_writes_that_overlap_may_land_in_either_order():
    assert check(replace(SOUND, writes=[replace(FIRST, began=2.5, ended=4), SECOND])) == []


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"log": LOG[:3]}, "lost"),
        ({"log": [A1, A2, B]}, "lost"),
        ({"log": [*LOG, Entry(5, "again", "b")]}, "doubled"),
        ({"log": [A1, Entry(2, "x", None), HANDOVER, B]}, "torn"),
        ({"log": [A1, HANDOVER._replace(seq=2), A2._replace(seq=3), B], "writes": [FIRST]}, "torn"),
        ({"log": [A2._replace(seq=1), A1._replace(seq=2), HANDOVER, B]}, "reordered"),
        ({"writes": [replace(FIRST, began=4, ended=5), SECOND]}, "reordered"),
        ({"log": [*LOG, Entry(5, "c", "c")]}, "phantom"),
        ({"writes": [FIRST, replace(SECOND, expected_seq=1)]}, "phantom"),
        ({"follows": [LOG[:3]]}, "lost"),
        ({"follows": [[*LOG, Entry(5, "undone", None)]]}, "lost"),
        ({"follows": [[*LOG, B]]}, "doubled"),
        ({"follows": [[A2, A1, HANDOVER, B]]}, "reordered"),
    ],
)
def test_each_anomaly_is_named(change, kind):
    assert kind in {anomaly.kind for anomaly in check(replace(SOUND, **{"follows": [], **change}))}


def test_an_erasure_is_no_loss_and_may_take_the_context_of_an_earlier_turn():
    assert check(ERASED) == []
    assert (
        check(replace(ERASED, turns=[Turn(FIRST.texts, 0, gone_at=2)], writes=[replace(FIRST, places=()), SECOND]))
        == []
    )


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"remains": {"a2"}}, "unerased"),
        ({"turns": [replace(TURN, contexts=[Context("c", ("Handover: a2", "b"))])]}, "unerased"),
        ({"log": [A1._replace(text=None, erased=True), *ERASED_LOG[1:]]}, "torn"),
        ({"log": [*ERASED_LOG[:3], B._replace(text=None, erased=True)]}, "lost"),
        ({"log": [*ERASED_LOG, Entry(5, "again", None, "events.erased")]}, "doubled"),
        ({"log": [*ERASED_LOG, Entry(5, "back", "a2")]}, "doubled"),
        ({"turns": [replace(TURN, contexts=[Context("c", ("b", "a1"))])]}, "wrong context"),
        ({"turns": [replace(TURN, contexts=[*TURN.contexts, Context("c", ("b",))])]}, "wrong context"),
        ({"turns": [replace(TURN, gone_at=9)]}, "wrong context"),
    ],
)
def test_each_anomaly_of_a_turn_or_an_erasure_is_named(change, kind):
    assert {anomaly.kind for anomaly in check(replace(ERASED, follows=[], **change))} == {kind}
