"""Call the Listings API with urllib3's own Retry, which obeys Retry-After.

API_KEY=... python3 stock_urllib3.py URL
"""

import os
import sys
from http import HTTPStatus

import urllib3

# Every method may be repeated, since a request that got a 429 was not carried out.
# That is not true of one that failed in another way, hence the zeros.
RETRY = urllib3.Retry(
    total=4,
    read=0,
    other=0,
    status_forcelist=[429],
    allowed_methods=None,
    backoff_factor=1,
    backoff_max=30,
    backoff_jitter=1,
)

if __name__ == "__main__":
    headers = {"Authorization": f"API {os.environ['API_KEY']}"}
    response = urllib3.request("GET", sys.argv[1], headers=headers, retries=RETRY)
    if response.status >= HTTPStatus.BAD_REQUEST:
        sys.exit(f"status {response.status}: {response.data.decode()}")
    print(response.data.decode())
