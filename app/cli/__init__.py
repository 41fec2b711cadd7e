"""The `threadkeep` command."""

import typer

from app.cli import backup, database, keys, reindex, serve, transfers, verify, worker

cli = typer.Typer(
    help="Memory for AI agents, on an append-only Postgres log.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.command()(serve.serve)
cli.command()(worker.worker)
cli.command()(database.migrate)
cli.command()(reindex.reindex)
cli.command()(serve.openapi)
cli.add_typer(keys.commands, name="keys")
transfers.register(cli)
verify.register(cli)
backup.register(cli)


def main() -> None:
    cli()
