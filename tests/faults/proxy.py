"""A loopback load balancer that hangs up on some writes after the service has committed and answered them."""

import random
import threading
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    def __init__(self, ports, *, drop_share, seed, strips_key=False):
        """`ports` gives those of the services that are up. `strips_key` is a planted bug."""
        super().__init__(("127.0.0.1", 0), _Relay)
        self.ports, self.drop_share, self.random = ports, drop_share, random.Random(seed)
        self.forwarded = ["Content-Type"] if strips_key else ["Content-Type", "Idempotency-Key"]
        self.dropped = []
        """The Idempotency-Key and the body of each reply that was dropped."""
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, so returning without an answer hangs up."""

    def do_POST(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: self.headers[name] for name in proxy.forwarded if name in self.headers}
        if not (ports := proxy.ports()):
            return
        service = HTTPConnection("127.0.0.1", proxy.random.choice(ports), timeout=30)
        try:
            service.request(self.command, self.path, body, headers)
            reply = service.getresponse()
            content = reply.read()
        except (OSError, HTTPException):
            return
        finally:
            service.close()
        if reply.status == 201 and proxy.random.random() < proxy.drop_share:
            proxy.dropped.append((self.headers["Idempotency-Key"], content))
            return
        self.send_response(reply.status)
        self.send_header("Content-Length", str(len(content)))
        if replayed := reply.getheader("Idempotent-Replayed"):
            self.send_header("Idempotent-Replayed", replayed)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
