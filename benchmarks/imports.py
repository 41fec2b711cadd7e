"""The memory that a large import takes: `python -m benchmarks.imports [megabytes]`.

It writes a ChatGPT export on one line, as ChatGPT does, and imports it with the command. Linux only.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psutil

from benchmarks.speed.rig import conversation
from benchmarks.timing import service
from tests.support.servers import COMMAND, environment


def exported(turns=20):
    """Short questions and long answers, in nodes with the fields of a real export."""
    ids = [str(uuid.uuid4()) for _ in range(2 * turns)]
    mapping = {}
    for index, id_ in enumerate(ids):
        text = " ".join(message["content"] for message in conversation(8 if index % 2 else 1))
        message = {
            "id": id_,
            "author": {"role": "assistant" if index % 2 else "user", "name": None, "metadata": {}},
            "create_time": 1_700_000_000.5 + index,
            "update_time": None,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "end_turn": True,
            "weight": 1.0,
            "metadata": {"model_slug": "gpt-4o", "request_id": id_, "citations": [], "timestamp_": "absolute"},
            "recipient": "all",
            "channel": None,
        }
        parent = ids[index - 1] if index else None
        mapping[id_] = {"id": id_, "message": message, "parent": parent, "children": ids[index + 1 : index + 2]}
    return {"title": "Python", "conversation_id": str(uuid.uuid4()), "mapping": mapping, "current_node": ids[-1]}


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def main(megabytes=500):
    with tempfile.NamedTemporaryFile("w") as file, service() as server:
        while file.tell() < megabytes * 1e6:
            file.write(("," if file.tell() else "[") + json.dumps(exported()))
        print("]", file=file, flush=True)
        before, command = peak_megabytes(server.process.pid), [*COMMAND, "import", file.name, "--agent", "bench"]
        subprocess.run([*command, "--resource", "ann"], env=environment(url=server.url), check=True)
        client = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
        seconds = sum(psutil.Process(server.process.pid).cpu_times()[:2])
        print(f"The service: at most {peak_megabytes(server.process.pid):.0f} MB ({before:.0f} MB before)")
        print(f"The command: at most {client:.0f} MB")
        print(f"The service's CPU time, with the indexing so far: {seconds:.0f} s for {file.tell() / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
