"""A thin client. It escapes JSON to ASCII, as most languages do, so that tests can send lone surrogates."""

import json
import uuid
from urllib.parse import quote


class Place:
    """A path in the API, and the routes below it. Each call checks the status and returns the parsed answer."""

    def __init__(self, http, path, headers=None):
        self.http, self.path, self.headers = http, path, headers or {}

    def send(self, method, route="", body=None, *, key=None, **params):
        """The response as it is. `key` is an Idempotency-Key."""
        headers = {**self.headers, "Content-Type": "application/json", **({"Idempotency-Key": key} if key else {})}
        params = {name: value for name, value in params.items() if value is not None}
        content = None if body is None else json.dumps(body)
        return self.http.request(method, self.path + route, content=content, params=params, headers=headers)

    def _ok(self, response):
        assert response.is_success, f"{response.status_code} {response.text}"
        return response.json()

    def get(self, route="", **params):
        return self._ok(self.send("GET", route, **params))

    def post(self, route, **body):
        return self._ok(self.send("POST", route, body))

    def put(self, route="", **body):
        return self._ok(self.send("PUT", route, body))

    def patch(self, route, **body):
        return self._ok(self.send("PATCH", route, body))

    def every(self, route, **params):
        """The items of all pages."""
        page = self.get(route, **params)
        items = page["items"]
        while page["next"] is not None:
            page = self.get(route, **{**params, "after": page["next"]})
            items += page["items"]
        return items


class Agent(Place):
    def __init__(self, http, name=None, api_key=None):
        self.name = name or f"agent-{uuid.uuid4().hex[:8]}"
        super().__init__(
            http, f"/v1/agents/{quote(self.name, safe='')}", api_key and {"Authorization": f"Bearer {api_key}"}
        )

    def thread(self, name=None):
        return Stream(self, "threads", name)

    def resource(self, name=None):
        return Stream(self, "resources", name)


class Stream(Place):
    def __init__(self, agent, kind, name):
        self.agent, self.name = agent, name or uuid.uuid4().hex[:8]
        super().__init__(agent.http, f"{agent.path}/{kind}/{quote(self.name, safe='')}", agent.headers)

    def append(self, *events, **options):
        """Returns the seq of the last event, as `say` does."""
        return self.post("/events", events=events, **options)["seq"]

    def say(self, *messages, **options):
        return self.post("/messages", messages=messages, **options)["seq"]

    def messages(self, **params):
        return [item["message"] for item in self.every("/messages", **params)]

    def context(self, max_tokens, **options):
        return self.post("/contexts", max_tokens=max_tokens, **options)

    def turn(self, *messages, max_tokens=8000, **options):
        return self.post("/turns", messages=messages, max_tokens=max_tokens, **options)


def refused(response, status, code):
    """Checks that the response is this problem, and returns it."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["code"], problem["status"]) == (code, status), problem
    return problem


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def event(type_, **data):
    return {"type": type_, "data": data}


def cell(id_, text, scope="notes", **more):
    return event("cell.upserted", scope=scope, cell=id_, text=text, **more)


def activity(kind, summary, **more):
    return {"type": "activity.logged", "data": {"kind": kind}, "summary": summary, **more}
