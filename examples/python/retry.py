"""Call the Listings API, and back off on a 429 as its rules ask.

API_KEY=... python3 retry.py URL
"""

import contextlib
import os
import random
import sys
import time
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import requests

MAX_ATTEMPTS = 5
MAX_BACKOFF_SECONDS = 30


class RateLimitedError(Exception):
    """The 429 at which `send` gave up."""

    def __init__(self, correlation_id: str, retry_after: float, attempts: int) -> None:
        super().__init__(
            f"rate limited on attempt {attempts}, retry after {retry_after:.0f} s"
            f" (correlation id {correlation_id!r})"
        )
        self.correlation_id = correlation_id
        self.retry_after = retry_after
        self.attempts = attempts


def send(
    session: requests.Session,
    request: requests.Request,
    max_wait: float = 60,
    timeout: float = 30,
) -> requests.Response:
    """Return the first response that is not a 429, or raise RateLimitedError.

    A wait over max_wait seconds is not begun, and a streamed body is sent once.
    """
    prepared = session.prepare_request(request)
    replayable = isinstance(prepared.body, str | bytes | None)
    url = str(prepared.url)
    settings = session.merge_environment_settings(url, {}, None, None, None)
    attempt = 1
    while True:
        response = session.send(prepared, timeout=timeout, **settings)
        if response.status_code != HTTPStatus.TOO_MANY_REQUESTS:
            return response
        wait = _wait(response, attempt)
        if attempt == MAX_ATTEMPTS or wait > max_wait or not replayable:
            in_header = response.headers.get("X-Request-Id", "")
            correlation_id = _field(response, "correlation_id") or in_header
            raise RateLimitedError(correlation_id, wait, attempt)
        time.sleep(wait)
        attempt += 1


def _field(response: requests.Response, name: str) -> str:
    """A field of the error body. A 429 from a proxy, or for HEAD, has none."""
    try:
        return str(response.json()["error"][name])
    except (ValueError, LookupError, TypeError):
        return ""


def _wait(response: requests.Response, attempt: int) -> float:
    header = response.headers.get("Retry-After", "")
    for stated in (_field(response, "retry_after_seconds"), header):
        with contextlib.suppress(ValueError):
            if float(stated) >= 0:
                return float(stated)
    with contextlib.suppress(ValueError):
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
    return min(2.0 ** (attempt - 1), MAX_BACKOFF_SECONDS) + random.random()


def main() -> None:
    if len(sys.argv) != 2 or "API_KEY" not in os.environ:
        sys.exit("usage: API_KEY=... python3 retry.py URL")
    with requests.Session() as session:
        session.headers["Authorization"] = f"API {os.environ['API_KEY']}"
        try:
            response = send(session, requests.Request("GET", sys.argv[1]))
            response.raise_for_status()
        except (RateLimitedError, requests.RequestException) as error:
            sys.exit(str(error))
    print(response.text)


if __name__ == "__main__":
    main()
