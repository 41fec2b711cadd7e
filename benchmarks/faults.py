"""The long fault test: `python -m benchmarks.faults`. It prints counts, and exits with 1 on any anomaly.

Twelve writers and four followers work on two threads, through a proxy in front of two services. Writers send batches
with event ids, an `Idempotency-Key` or `expected_seq`, or take turns, and retry until they have an answer. Some turns
are sent again later. On each thread another client erases recent messages, and then repeats the write that made them.
One more makes resources of three threads and erases them whole. A worker compacts the same threads.

Meanwhile the services, the worker and all of Postgres's processes are killed in turn with SIGKILL, and the proxy drops
15% of the replies to committed writes. Then what the clients were told is compared with the log. The anomalies are:

- lost: an acknowledged or already read event is gone though nobody erased it, a seq is missing, or a follower missed
  an event.
- doubled: a write or an erasure is stored, or read, twice.
- reordered: an event is not where it was acknowledged, or stands before a write that ended before it began.
- torn: a batch is stored in part, or has other events inside it.
- phantom: a refused write is stored, or one went in despite its `expected_seq`.
- wrong context: a turn's context does not end with its messages, a repeat gets another, or it is gone though no
  erasure reached it.
- unerased: an erased text is still in the log, or in the context of a later turn.
"""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from tests.faults import checker, cluster, workload


def main(
    kills: Annotated[int, typer.Option(min=1)] = 300,
    pause: Annotated[float, typer.Option(min=0.01, help="A writer's mean rest between writes, in seconds.")] = 0.15,
    seed: int = 0,
    folder: Annotated[Path | None, typer.Option(help="Keep the database and the logs here.")] = None,
) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="threadkeep-faults-") as temporary,
        cluster.running(folder or Path(temporary)) as running,
        Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress,
    ):
        bar = progress.add_task("Killing", total=kills)
        outcome = workload.run(running, kills=kills, pause=pause, seed=seed, on_kill=lambda: progress.advance(bar))
    anomalies = outcome.anomalies
    kinds = Counter(anomaly.kind for anomaly in anomalies)
    for name, count in sorted(outcome.counts.items()):
        print(f"{name:32}{count:>10,}")
    for kind in checker.KINDS:
        print(f"{kind:32}{kinds[kind]:>10,}")
    for anomaly in anomalies[:20]:
        print(f"{anomaly.kind}: {anomaly.detail}")
    raise typer.Exit(1 if anomalies else 0)


if __name__ == "__main__":
    typer.run(main)
