"""Commands that look after the database."""

import typer

from app.cli.options import DatabaseUrl, DataDir, migrated_database, settings_with


def migrate(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """Bring the database to the current schema."""
    with migrated_database(settings_with(data_dir=data_dir, database_url=database_url, no_migrate=False)):
        typer.echo("The schema is up to date.", err=True)
