"""The short run, and the planted bugs that show it can fail. `benchmarks/faults.py` is the long one."""

import pytest

from tests.faults import cluster, workload


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with cluster.running(tmp_path_factory.mktemp("faults")) as started:
        yield started


def kinds(outcome):
    return {anomaly.kind for anomaly in outcome.anomalies}


def test_a_proxy_that_strips_the_key_is_caught_doubling_writes_and_changing_contexts(running):
    outcome = workload.run(running, kills=0, writes_between=60, drop_share=0.5, strips_key=True)
    assert {"doubled", "wrong context"} <= kinds(outcome)


@pytest.mark.parametrize(
    ("kind", "sound", "planted"),
    [
        ("lost", "IF v_head = s.head THEN", "IF v_head = s.head OR cardinality(p_ids) = 2 THEN"),
        ("reordered", "s.head + e.n,", "v_head + 1 - e.n,"),
        ("torn", "version, n\n        );", "version, n) WHERE e.n <> 2;"),
    ],
    ids=["lost", "reordered", "torn"],
)
def test_a_bug_in_the_append_function_is_caught(running, kind, sound, planted):
    ((original,),) = running.database.sql("SELECT pg_get_functiondef('append_events'::regproc)")
    assert original.count(sound) == 1
    running.database.sql(original.replace(sound, planted))
    try:
        assert kind in kinds(workload.run(running, kills=0, writes_between=40, drop_share=0, appends_only=True))
    finally:
        running.database.sql(original)


def test_no_acknowledged_write_turn_or_erasure_is_undone_by_kills(running):
    outcome = workload.run(running, kills=4, writes_between=25)
    assert outcome.anomalies == []
    assert [outcome.counts[f"kills of {name}"] for name in ("service", "postgres", "worker")] == [2, 1, 1]
    assert outcome.counts["replies dropped after commit"]
    for name in (
        "acknowledged as a repeat",
        "repeated contexts compared",
        "erasures of messages",
        "erasures of a resource",
    ):
        assert outcome.counts[name], name
    assert not outcome.counts["retries after a 500"]
