"""Runs `threadkeep` as a fork of a process that has imported it, which saves three seconds of each start."""

import multiprocessing
import os
import subprocess
import sys

from threadkeep.cli import main

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


class Fork:
    """The part of `subprocess.Popen` that the tests use. `stdout` and `stderr` are files with a name."""

    def __init__(self, command, *, env, stdout, stderr):
        self._process = _context.Process(target=_run, args=(command, env, stdout.name, stderr.name), daemon=True)
        self._process.start()
        self.args, self.pid = command, self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()


def _run(command, env, *outputs):
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    main()
