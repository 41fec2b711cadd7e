"""The long fault test: `python -m benchmarks.faults`. It prints counts, and exits with 1 on any anomaly."""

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
