"""Metrics, logs and traces tell what happened, and never what was said."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import Agent, activity, refused, user
from tests.support.locks import id_of
from tests.support.runs import chatter
from tests.support.servers import Server, eventually, threadkeep


def scrape(http):
    """A function from a metric's name and labels to its value."""
    text = http.get("/metrics").raise_for_status().text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def value(name, **labels):
        (found,) = [s.value for s in samples if s.name == f"threadkeep_{name}" and s.labels == labels]
        return found

    return value


def logged(server, request_id):
    lines = server.log.splitlines()
    return next((json.loads(line) for line in lines if f'"request_id": "{request_id}"' in line), None)


def test_metrics_count_requests_resets_compactions_and_waiting_jobs(empty_database):
    with Server(**empty_database.settings, no_background=True) as server:
        thread = Agent(server.http, "agent-name").thread("thread-name")
        thread.say(*chatter(60))
        for fresh in (False, False, True):
            thread.context(4000, fresh=fresh)
        plan = thread.get("/compaction-plan", keep_tokens=0)["plan"]
        refused(thread.send("POST", "/compactions", {"plan": plan, "candidate_text": "?"}), 422, "compaction_rejected")
        for _ in range(2):
            thread.send("POST", "/compactions", {"keep_tokens": 0}, key="once").raise_for_status()

        value = scrape(server.http)
        assert value("request_duration_seconds_count", operation="create_context", status="201") == 3
        assert value("contexts_total") == 3
        assert [value("context_resets_total", reason=why) for why in ("no_parent", "requested", "epoch")] == [1, 1, 0]
        assert [value("compactions_total", outcome=outcome) for outcome in ("accepted", "rejected")] == [1, 1]
        assert (value("pool_size"), value("pool_in_use")) == (10, 0)
        assert (value("jobs_due", kind="index"), value("jobs_due", kind="embed")) == (1, 0)
        assert value("job_lag_seconds", kind="index") > 0
        assert "-name" not in server.http.get("/metrics").text

        key = threadkeep("keys", "create", "--tenant", "monitoring", **empty_database.settings).stdout.strip()
        refused(server.http.get("/metrics"), 401, "unauthorized")
        assert server.http.get("/metrics", headers={"Authorization": f"Bearer {key}"}).status_code == 200


def test_any_worker_reports_the_metrics_of_all(database):
    with Server("--workers", 2, **database.settings) as server:
        eventually(lambda: scrape(server.http)("pool_size") == 20)
        with httpx.Client(base_url=server.url, headers={"Connection": "close"}, trust_env=False) as http:
            thread = Agent(http).thread()
            for _ in range(20):
                thread.context(4000)
            assert {scrape(http)("contexts_total") for _ in range(10)} == {20}


def test_a_request_is_logged_with_its_ids_and_without_names_or_content(server, agent):
    thread, run_id = agent.thread("ann@example.com"), 'run "7" \u2028'
    replies = [
        thread.send("POST", "/messages", {"messages": [user("a private remark")], "run_id": run_id}),
        thread.send("POST", "/events", {"events": [activity("decision", "a private remark", run_id=run_id)]}),
        thread.send("GET", "/events", run_id=run_id),
    ]
    lines = [eventually(lambda reply=reply: logged(server, reply.headers["x-request-id"])) for reply in replies]
    assert [(line["operation"], line["status"]) for line in lines] == [
        ("add_messages", 201),
        ("append_thread_events", 201),
        ("list_thread_events", 200),
    ]
    assert {(line["run_id"], line["stream_id"]) for line in lines} == {(run_id, str(id_of(thread)))}
    assert not any(text in server.log for text in ("private remark", "example.com", agent.name))


def test_a_callers_request_id_is_kept_if_it_is_plain(server):
    def answered(request_id):
        return server.http.get("/v1/nowhere", headers={"X-Request-Id": request_id}).headers["x-request-id"]

    assert answered("gateway-17") == "gateway-17"
    assert eventually(lambda: logged(server, "gateway-17"))["status"] == 404
    assert all(answered(odd).isalnum() and len(answered(odd)) == 24 for odd in ('a" b', "x" * 200, b"\xff"))


def test_spans_continue_the_callers_trace_and_hold_no_content(database):
    received, trace_id = [], "4bf92f3577b34da6a3ce929d0e0e4736"

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/x-protobuf")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        with Server(**database.settings, otel=True, variables=variables) as server:
            server.http.headers["traceparent"] = f"00-{trace_id}-00f067aa0ba902b7-01"
            thread = Agent(server.http).thread()
            reply = thread.send("POST", "/messages", {"messages": [user("a private remark")], "run_id": "run-7"})
            refused(thread.send("POST", "/messages", {"messages": "a private remark"}), 422, "invalid_request")
        collector.shutdown()

    exports = [ExportTraceServiceRequest.FromString(body) for path, body in received if path == "/v1/traces"]
    spans = [span for e in exports for r in e.resource_spans for scope in r.scope_spans for span in scope.spans]
    (span,) = [span for span in spans if any(a.value.string_value == "run-7" for a in span.attributes)]
    assert (span.name, span.trace_id.hex()) == ("POST /v1/agents/{agent}/threads/{thread}/messages", trace_id)
    assert logged(server, reply.headers["x-request-id"])["trace_id"] == trace_id
    assert not any(b"private remark" in body for _, body in received)
