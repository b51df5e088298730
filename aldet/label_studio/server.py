"""Label Studio's HTTP API. The token goes to the address that the user gave, and nowhere else."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import requests

from aldet.datasets.raw import tidy
from aldet.records.errors import AldetError

URL, TOKEN = "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"
TIMEOUTS = 10, 600  # seconds to connect, and to answer: a large export takes minutes
LOOPBACK = ("localhost", "127.0.0.1", "::1")
WHERE_TOKENS_ARE = "Label Studio shows it under Account & Settings, as Personal Access Token."


class Server:
    def __init__(self, url: str | None = None) -> None:
        self.url = _address(url or os.environ.get(URL, ""))
        self._token = _token()
        # A personal access token is a JWT, which buys access tokens that last for minutes.
        self._personal = self._token.count(".") == 2
        self._authorization = "" if self._personal else f"Token {self._token}"
        self._session = requests.Session()
        self._session.auth = self._authorize  # or else a .netrc file would replace the token
        # A proxy has no business reading a token on its way to this machine.
        parts = urlsplit(self.url)
        self._session.trust_env = parts.scheme == "https" or parts.hostname not in LOOPBACK

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        """The JSON that /api/`path` answers. The arguments are those of `requests`."""
        if not self._authorization:
            self._renew()
        response = self._send(method, path, **arguments)
        if response.status_code == 401 and self._personal:
            self._renew()
            response = self._send(method, path, **arguments)
        return self._json(response, path)

    def listing(self, path: str, key: str, **query: Any) -> list[Any]:
        """The items under `key` of all pages."""
        items: list[Any] = []
        page = 1
        while True:
            answer = self.call("GET", path, params=query | {"page": page})
            items += self._field(answer, key)
            if not answer[key] or len(items) >= answer.get("count", answer.get("total")):
                return items
            page += 1

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._authorization:
            request.headers["Authorization"] = self._authorization
        return request

    def _renew(self) -> None:
        self._authorization, path = "", "token/refresh/"
        response = self._send("POST", path, json={"refresh": self._token})
        self._authorization = f"Bearer {self._field(self._json(response, path), 'access')}"

    def _send(self, method: str, path: str, **arguments: Any) -> requests.Response:
        url = f"{self.url}/api/{path}"
        try:
            return self._session.request(
                method, url, timeout=TIMEOUTS, allow_redirects=False, **arguments
            )
        except requests.exceptions.SSLError:
            raise AldetError(
                f"{self.url} has no certificate that can be trusted. Check that it serves https, "
                "or name its authority's certificate in REQUESTS_CA_BUNDLE."
            ) from None
        except requests.RequestException as error:
            raise AldetError(
                f"{self.url} does not answer ({type(error).__name__}). Check the address and "
                "that Label Studio is running, then repeat the command."
            ) from None

    def _json(self, response: requests.Response, path: str) -> Any:
        if response.is_redirect:
            target = self._shown(response.headers["Location"].partition("?")[0])
            raise AldetError(
                f"{self.url} redirects to {target}, and the token is not sent on. If that is "
                "your Label Studio, give its address as --url."
            )
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if response.ok and answer is not None:
            return answer
        reason = f"{response.status_code} {response.reason}"
        if isinstance(answer, dict):
            reason += f": {answer.get('validation_errors') or answer.get('detail') or ''}"
        reason = self._shown(reason)
        if response.status_code == 401:
            raise AldetError(f"{self.url} refuses {TOKEN} ({reason}). {WHERE_TOKENS_ARE}")
        if answer is None and (response.ok or response.status_code == 404):
            raise self._stranger()
        raise AldetError(
            f"{self.url} refuses /api/{path} ({reason}). Put that right, then repeat the command."
        )

    def _field(self, answer: Any, key: str) -> Any:
        if not isinstance(answer, dict) or key not in answer:
            raise self._stranger()
        return answer[key]

    def _stranger(self) -> AldetError:
        return AldetError(f"{self.url} does not answer as Label Studio does. Check the address.")

    def _shown(self, text: str) -> str:
        """What a server says may quote the request."""
        for secret in filter(None, (self._token, self._authorization.partition(" ")[2])):
            text = text.replace(secret, "***")
        return tidy(text)[:400]


def _address(given: str) -> str:
    """Also from a project's address, as a browser shows it."""
    found = re.fullmatch(
        r"(https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(?:/[^?#]*?)??)(?:/(?:projects|api)\b.*|/*)",
        given.strip(),
        re.IGNORECASE,
    )
    if not found:
        raise AldetError(
            f"Give Label Studio's address as --url or in {URL}, in the form http://localhost:8080 "
            "and without a user name."
        )
    return found[1]


def _token() -> str:
    words = os.environ.get(TOKEN, "").strip().strip("\"'").split()
    if not words:
        raise AldetError(f"Set {TOKEN} to your token. {WHERE_TOKENS_ARE}")
    *before, token = words
    if before not in ([], ["Token"], ["Bearer"]) or not re.fullmatch(r"[!-~]+", token):
        raise AldetError(f"{TOKEN} holds more than a token. Copy it again. {WHERE_TOKENS_ARE}")
    return token
