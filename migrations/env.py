"""Run by `threadkeep migrate`, which supplies the connection and holds the lock."""

from alembic import context

attributes = context.config.attributes
context.configure(connection=attributes["connection"], version_table=attributes["version_table"])
context.run_migrations()
