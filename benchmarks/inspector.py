"""Whether a thread's page in the inspector opens more slowly as the thread grows.

uv run python -m benchmarks.inspector
"""

import sys

from benchmarks.long_runs import BATCH, history
from benchmarks.timing import medians, milliseconds, service, settle
from tests.support import browsers
from tests.support.api import Agent, assistant

ROUNDS = 15
_SHOWN = """words => new Promise(function check(resolve) {
    document.body.textContent.includes(words) ? requestAnimationFrame(resolve) : setTimeout(check, 2, resolve);
})"""


def thread_of(agent, events):
    thread = agent.thread()
    for start in range(0, events, BATCH):
        messages = history(min(BATCH, events), start)
        if start + BATCH >= events:
            messages[-1] = assistant(f"The end of {thread.name}.")
        thread.say(*messages)
    settle(thread)
    return thread


def opener(page, thread):
    """From asking for the address until the newest message is drawn."""

    def open_thread():
        page.goto(browsers.address(thread), wait_until="domcontentloaded")
        page.evaluate(_SHOWN, f"The end of {thread.name}.")

    return open_thread


def report(label, took):
    print(
        f"{label}: {took['short']:.0f} ms at 100 events, {took['long']:.0f} ms at 100,000, "
        f"ratio {took['long'] / took['short']:.2f}"
    )


if __name__ == "__main__":
    path = browsers.find_chromium() or sys.exit(f"Cannot run: {browsers.MISSING}.")
    with service() as server, browsers.chromium(path) as browser:
        agent = Agent(server.http)
        sizes = {"warm-up": 100, "short": 100, "long": 100_000}
        page = browser.new_context(base_url=server.url).new_page()
        openers = {name: opener(page, thread_of(agent, events)) for name, events in sizes.items()}
        # Fills the browser's cache of the page's own files, which neither thread should pay for.
        openers.pop("warm-up")()
        report("First opening", {name: milliseconds(work) for name, work in openers.items()})
        report(f"Median of {ROUNDS}", medians(ROUNDS, **openers))
