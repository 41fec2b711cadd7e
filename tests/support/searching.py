"""Ways to read a search's answer."""

from tests.support.servers import eventually


def hits(agent, query, **options):
    """Of a search that must be complete at once."""
    found = agent.post("/search", query=query, **options)
    assert found["pending"] == 0
    return found["items"]


def texts(agent, query, **options):
    return [hit["text"] for hit in hits(agent, query, **options)]


def places(agent, word, **options):
    """The thread and seq of the hits that hold the word. A search also returns the messages around those."""
    found = hits(agent, word, limit=1000, **options)
    return sorted((hit["thread"] or "", hit["seq"]) for hit in found if word in hit["text"])


def drain(agent, **scope):
    eventually(lambda: not agent.post("/search", query="anything", **scope)["pending"], 120)
