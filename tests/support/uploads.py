"""Requests that an HTTP library will not send: a body that stalls, and a caller that leaves."""

import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit


def begin(place, route, declared, sent=b""):
    """Opens a POST that declares so many bytes, and sends only `sent`. Closing the socket hangs up."""
    address = urlsplit(str(place.http.base_url))
    headers = {**place.headers, "Host": address.netloc, "Content-Length": declared}
    lines = [f"POST {place.path}{route} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + sent)
    return connection


def answer(connection):
    """The status and body of the answer."""
    response = HTTPResponse(connection)
    response.begin()
    return response.status, response.read()
