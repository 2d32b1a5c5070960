"""Lets only the user's own browser in, as Jupyter does: by a token, and by the headers Host and Origin."""

import secrets
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOSTS = ("127.0.0.1", "localhost", "[::1]")
EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
"""The chart library adds an empty style element, and fills it through the CSS object model. The style sheet of its
maps, which the page does not use, stays forbidden."""
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {EMPTY_STYLE}; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
NO_TOKEN = "Open the address that trainyard ui has printed, with its token."


class Tokens:
    def __init__(self) -> None:
        self.lasting = secrets.token_urlsafe(24)
        self.once = secrets.token_urlsafe(24)
        """For the browser that the command opens. Other users of this machine can see its command line."""

    def redeem(self, given: str) -> bool:
        if _same(given, self.once):
            self.once = secrets.token_urlsafe(24)
            return True
        return _same(given, self.lasting)


def _same(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens, port: int) -> None:
        self._app, self._tokens = app, tokens
        self._cookie = f"trainyard-{port}"  # a browser shares cookies among all ports of a host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._answer_in_place(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _answer_in_place(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if host not in HOSTS and host.rpartition(":")[0] not in HOSTS:
            return PlainTextResponse("This page answers only as 127.0.0.1 or localhost.", 403)
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            return PlainTextResponse("This request comes from another site.", 403)
        if (given := request.query_params.get("token")) and self._tokens.redeem(given):
            rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            response = RedirectResponse(f"http://{host}{request.url.path}" + f"?{rest}" * bool(rest), 303)
            response.set_cookie(self._cookie, self._tokens.lasting, httponly=True, samesite="lax")
            return response
        if _same(request.cookies.get(self._cookie, ""), self._tokens.lasting):
            return None
        if request.url.path.startswith("/api/"):
            return JSONResponse({"kind": "token", "message": NO_TOKEN}, 401)
        return PlainTextResponse(NO_TOKEN, 401)
