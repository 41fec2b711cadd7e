"""Calls the service with `http.client`, which loads in a fraction of the time that httpx takes."""

import json
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit


class HookFailure(Exception):
    def __init__(self, detail: str, code: str = "") -> None:
        super().__init__(detail)
        self.code = code


class Service:
    def __init__(self, url: str, key: str | None, seconds: float) -> None:
        try:
            place = urlsplit(url.strip())
            connect = {"http": HTTPConnection, "https": HTTPSConnection}[place.scheme]
            self._connection = connect(place.hostname or "", place.port, timeout=seconds)
        except (KeyError, ValueError, HTTPException):
            raise HookFailure("--url must start with http:// or https://, and name a host.") from None
        self._prefix = place.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key and key.strip() else {}

    @property
    def has_key(self) -> bool:
        return bool(self._headers)

    def get(self, path: str, **params: object) -> Any:
        return self._call("GET", path, params, None)

    def post(self, path: str, body: dict[str, Any] | bytes, **params: object) -> Any:
        return self._call("POST", path, params, body if isinstance(body, bytes) else json.dumps(body).encode())

    def _call(self, method: str, path: str, params: dict[str, object], body: bytes | None) -> Any:
        try:
            self._connection.request(method, f"{self._prefix}{path}?{urlencode(params)}", body, self._headers)
            response = self._connection.getresponse()
            answer = json.loads(response.read())
        except (OSError, HTTPException) as error:
            self._connection.close()
            raise HookFailure(f"The connection to the service failed ({error}). Check that it is running.") from None
        if response.status >= 400:
            raise HookFailure(answer["detail"], answer["code"])
        return answer
