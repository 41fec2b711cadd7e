"""`threadkeep keys`."""

from typing import Annotated

import typer

from app.cli.options import DatabaseUrl, DataDir, fail, run, settings_with
from app.domain.fields import label_fault
from app.services import keys

commands = typer.Typer(help="Manage API keys.", no_args_is_help=True)


@commands.command()
def create(
    tenant: Annotated[
        str, typer.Option(envvar="THREADKEEP_TENANT", help="Whose data it reaches. Keyless data is `default`'s.")
    ],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Make a key and print it. It is not stored, and from the first key on every request needs one."""
    if fault := label_fault(tenant):
        fail(f"The tenant's name {fault}.", 2)
    typer.echo(run(settings_with(data_dir=data_dir, database_url=database_url), lambda rt: keys.create(rt.db, tenant)))
