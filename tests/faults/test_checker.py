from dataclasses import replace

import pytest

from tests.faults.checker import Entry, History, Write, check

A1, A2, HANDOVER, B = Entry(1, "a1", "a1"), Entry(2, "a2", "a2"), Entry(3, "h", None), Entry(4, "b", "b")
LOG = [A1, A2, HANDOVER, B]
FIRST = Write(("a1", "a2"), 0, 1, ((1, "a1"), (2, "a2")))
SECOND = Write(("b",), 2, 3, ((4, "b"),), expected_seq=2)
REFUSED = Write(("c",), 2, 3, None, expected_seq=0)
SOUND = History([FIRST, SECOND, REFUSED], [LOG], LOG)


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
