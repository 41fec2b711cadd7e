"""What an erasure costs as the history around it grows.

uv run python -m benchmarks.erasure [--threads 500] [--messages 50000] [--no-recall]

Each row compares a small case with a large one in the same run. All is written through HTTP, and indexed before it is
erased. Each thread of a resource has taken a turn, so its receipt holds the resource's note. With recall it also quotes
earlier chats, above all the first ones, which are those erased. Such receipts go with them, and the note finds fewer.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

from benchmarks.search import Prose
from benchmarks.timing import medians, milliseconds, service, settle
from tests.support.api import Agent
from tests.support.searching import drain

CHAT = 10
ROUNDS = 21
SHORT = 100


class User:
    """A resource with a note and many chats."""

    def __init__(self, http, prose, threads, recall):
        self.agent = Agent(http)
        self.note = self.agent.resource("ann").post("/document/notes", text="Prefers email.")["seq"]
        chats = {f"chat-{number}": prose.messages(CHAT) for number in range(threads)}
        options = {"resource": "ann", "recall": recall}
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda name: self.agent.thread(name).turn(*chats[name], **options), chats))
        drain(self.agent)
        self._chats = iter(chats)

    def erase_chat(self):
        assert self.agent.post("/erasures", thread=next(self._chats))["events"] == CHAT

    def erase_note(self):
        assert self.agent.post("/erasures", resource="ann", seqs=[self.note])["events"] == 1

    def erase(self):
        assert self.agent.post("/erasures", resource="ann")["streams"] > 1


def erasing_newest(http, prose, messages):
    agent = Agent(http)
    thread = agent.thread()
    for written in range(0, messages, 1_000):
        head = thread.say(*prose.messages(min(messages - written, 1_000)))
    settle(thread)
    seqs = iter(range(head, 0, -1))

    def erase():
        assert agent.post("/erasures", thread=thread.name, seqs=[next(seqs)])["events"] == 1

    return erase


def report(erased, sizes, small, large):
    print(f"| {erased} | {sizes[0]:,} and {sizes[1]:,} | {small:,.0f} ms | {large:,.0f} ms | {large / small:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=500, help="the others have a tenth and ten times as many")
    parser.add_argument("--messages", type=int, default=50_000, help="messages in the long thread")
    parser.add_argument("--no-recall", dest="recall", action="store_false", help="no turn quotes another chat")
    options = parser.parse_args()
    if options.threads < 10 * (ROUNDS + 1) or options.messages < SHORT:
        parser.error(f"It takes at least {10 * (ROUNDS + 1)} threads and {SHORT} messages.")
    with service() as server:
        prose, sizes = Prose(), (options.threads // 10, options.threads, options.threads * 10)
        print("| Erased | Sizes | Small | Large | Ratio |\n|---|---|---:|---:|---:|")
        lengths = (SHORT, options.messages)
        short, long = (erasing_newest(server.http, prose, length) for length in lengths)
        report("The newest message of a thread", lengths, *medians(ROUNDS, short=short, long=long).values())

        few, some, many = (User(server.http, prose, size, options.recall) for size in sizes)
        chats = medians(ROUNDS, few=few.erase_chat, some=some.erase_chat, many=many.erase_chat)
        report("One chat of a resource", sizes[:2], chats["few"], chats["some"])
        report("One chat of a resource", sizes[1:], chats["some"], chats["many"])
        report("A note that each thread was given", sizes[1:], *map(milliseconds, (some.erase_note, many.erase_note)))
        report("A whole resource", sizes[1:], *map(milliseconds, (some.erase, many.erase)))


if __name__ == "__main__":
    main()
