"""The waits and limits of retry.py, with no network and no sleeping."""

import io
import time
import unittest
from email.utils import formatdate
from unittest import mock

import requests

import retry


def denial(body: str = "", retry_after: str = "") -> requests.Response:
    response = requests.Response()
    response.status_code = 429
    response.raw = io.BytesIO(body.encode())
    response.headers.update({"Retry-After": retry_after, "X-Request-Id": "in-header"})
    return response


class SendTest(unittest.TestCase):
    def give_up(
        self, response: requests.Response, data: bytes | io.BytesIO = b"rows"
    ) -> tuple[list[float], retry.RateLimitedError]:
        request = requests.Request("POST", "http://api.test/", data=data)
        with (
            mock.patch("requests.Session.send", return_value=response),
            mock.patch("time.sleep") as sleep,
            self.assertRaises(retry.RateLimitedError) as raised,
        ):
            retry.send(requests.Session(), request)
        return [call.args[0] for call in sleep.call_args_list], raised.exception

    def test_the_body_comes_first(self) -> None:
        body = '{"error": {"retry_after_seconds": 17, "correlation_id": "in-body"}}'
        waits, error = self.give_up(denial(body, "3"))
        self.assertEqual(waits, [17] * 4)
        self.assertEqual((error.attempts, error.correlation_id), (5, "in-body"))

    def test_then_the_header(self) -> None:
        waits, error = self.give_up(denial('{"error": "busy"}', "3"))
        self.assertEqual((waits, error.correlation_id), ([3] * 4, "in-header"))

    def test_then_backoff(self) -> None:
        waits, _ = self.give_up(denial("<html>", "-1"))
        self.assertEqual([int(wait) for wait in waits], [1, 2, 4, 8])

    def test_a_long_wait_is_not_begun(self) -> None:
        for header in ("61", formatdate(time.time() + 3600, usegmt=True)):
            self.assertEqual(self.give_up(denial("", header))[0], [])

    def test_a_stream_is_sent_once(self) -> None:
        self.assertEqual(self.give_up(denial("", "1"), io.BytesIO(b"x"))[1].attempts, 1)
