"""Finds the embedded Postgres's process, and tells whether processes have ended."""

from contextlib import suppress

import psutil


def gone(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def postmaster(folder):
    if not (fields := (folder / "postgres" / "postmaster.pid").read_bytes().split()):
        raise FileNotFoundError("Postgres has made its pid file, and not yet written it")
    return psutil.Process(int(fields[0]))
