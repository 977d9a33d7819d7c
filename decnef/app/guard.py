"""Keeps other web pages in the operator's browser from reading or driving the app."""

import hmac

from fastapi import Request

from decnef.core.limits import MB
from decnef.link.access import is_this_computer

MAX_FORM_BYTES = 4 * MB


def refusal(request: Request, token: str) -> str | None:
    """Only the app's own pages hold `token`, and a browser lets no other page read them."""
    headers = request.headers
    host = headers.get("host", "")
    if not is_this_computer(host):  # another site's name may have been pointed here
        return "Open the app by the address that it printed."
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    is_followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    is_same_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
    if not is_same_origin or (is_foreign and not is_followed_link):
        return "Only the app's own pages may ask for this."
    if request.method == "GET":
        return None
    if not hmac.compare_digest(headers.get("x-token", "").encode(), token.encode()):
        return "The app has been started again since this page was loaded. Reload the page."
    length = headers.get("content-length", "")
    if not (length.isdecimal() and int(length[:12]) <= MAX_FORM_BYTES):
        return f"A form may hold at most {MAX_FORM_BYTES // MB} MB."
    return None
