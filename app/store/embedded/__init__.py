"""A private Postgres server on a local folder, for running with no database of one's own.

The calling process holds the folder (`holding`) and keeps a `supervisor` process, which makes the `cluster`,
runs the `postmaster` and stops it when the caller is gone.
"""

from app.store.embedded.binaries import binary
from app.store.embedded.endpoint import Addresses
from app.store.embedded.errors import EmbeddedError, FolderInUse
from app.store.embedded.holding import attach, run

__all__ = ["Addresses", "EmbeddedError", "FolderInUse", "attach", "binary", "run"]
