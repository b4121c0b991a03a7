"""Ask rlsd whether an account may make one request.

pip install -r requirements-grpc.txt
python3 should_rate_limit.py 127.0.0.1:8081 acme
"""

import os
import sys

import grpc
from envoy.service.ratelimit.v3 import rls_pb2, rls_pb2_grpc


def ask(channel: grpc.Channel, account: str) -> str:
    """Charge the account one request, and describe the answer."""
    request = rls_pb2.RateLimitRequest(domain="api")
    request.descriptors.add().entries.add(key="account", value=account)
    token = os.environ.get("RLSD_GATEWAY_TOKEN")

    # Do not retry an error: the call may already have been counted.
    response = rls_pb2_grpc.RateLimitServiceStub(channel).ShouldRateLimit(
        request, timeout=5, metadata=[("x-rlsd-gateway-token", token)] if token else []
    )
    if response.overall_code == rls_pb2.RateLimitResponse.OVER_LIMIT:
        return f"denied: {response.raw_body.decode()}"
    status = response.statuses[0]
    if not status.HasField("current_limit"):
        return "admitted, with no limit"
    return f"admitted: {status.limit_remaining} left this {status.current_limit.name}"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("usage: should_rate_limit.py HOST:PORT ACCOUNT")
    # A real caller keeps one channel for all of its calls.
    with grpc.insecure_channel(sys.argv[1]) as channel:
        try:
            print(ask(channel, sys.argv[2]))
        except grpc.RpcError as error:
            sys.exit(f"no answer: {error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
