"""HTTP for every source: time-outs, retries, and a key that stays with its own host."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import monotonic, sleep
from typing import Any, TypeVar

import httpx

from orbifield import __version__
from orbifield._progress import track
from orbifield.errors import OrbifieldError

TIMEOUT = 60.0  # seconds of silence
BACKOFF = (0.5, 1.0, 2.0, 4.0, 8.0)  # seconds before each retry, unless the server names a wait
MAX_WAIT = 600.0  # seconds
MAX_BYTES = 1 << 30  # of one reply, unpacked
MIN_SPEED = 1000  # bytes a second; a trickle would never trip the time-out
MEGABYTE = 1 << 20
DETAIL_LENGTH = 400
KEY_HEADER = "x-api-key"
# 501, 505 and OPTIMADE's 553 mean "not supported", which asking again does not cure.
RETRIED_STATUSES = frozenset({408, 429, *range(500, 600)} - {501, 505, 553})
RETRIED_FAULTS = (
    httpx.TimeoutException,
    httpx.NetworkError,
    httpx.RemoteProtocolError,
    httpx.DecodingError,
)

Result = TypeVar("Result")


class ServiceError(OrbifieldError):
    """A request failed for good. `status` is the HTTP status, if that was the cause."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class DamagedReply(Exception):
    """A reply that is not what it should be; another attempt may bring a whole one."""


class Client:
    """GET requests to the service at `base_url`. Only that origin is ever sent the `key`."""

    def __init__(self, base_url: str, timeout: float, key: str = "") -> None:
        try:
            self.base = httpx.URL(base_url.strip().rstrip("/") + "/")
        except httpx.InvalidURL as error:
            raise OrbifieldError(f"{base_url!r} is not a web address: {error}") from error
        if self.base.scheme not in ("http", "https") or not self.base.host:
            raise OrbifieldError(f"{base_url!r} is not a web address: it must start with https://")
        if not 0 < timeout < math.inf:
            raise OrbifieldError(f"the time-out must be a positive number of seconds: {timeout}")
        self._timeout, self._key = timeout, key
        try:
            self._http = httpx.Client(
                headers={"user-agent": f"orbifield/{__version__}"},
                timeout=timeout,
                follow_redirects=True,
                event_hooks={"request": [self._place_key]},
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise OrbifieldError(
                f"the proxy or certificate settings of the environment cannot be used: {error}"
            ) from error

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get_page(self, url: httpx.URL) -> dict[str, Any]:
        """A JSON reply whose `data` is a list of objects and whose `meta` is an object."""

        def parse(response: httpx.Response) -> dict[str, Any]:
            body = b"".join(self._body(response))
            try:
                page = json.loads(body)
            except (ValueError, RecursionError) as error:
                raise DamagedReply("the reply is cut short or is not JSON") from error
            data = page.get("data") if isinstance(page, dict) else None
            if not isinstance(data, list) or not all(isinstance(entry, dict) for entry in data):
                raise self.error(url, f"the reply holds no list of entries: {_describe(page)}")
            return page if isinstance(page.get("meta"), dict) else page | {"meta": {}}

        return self._get(url, parse)

    def download(self, url: httpx.URL, path: Path, check: Callable[[Path], object]) -> None:
        """Save a reply to `path`, again if `check` raises `DamagedReply` on it."""

        def save(response: httpx.Response) -> None:
            total = math.ceil(int(response.headers.get("content-length", 0)) / MEGABYTE)
            blocks = _in_megabytes(self._body(response))
            with path.open("wb") as file:
                file.writelines(track(blocks, "Downloading (MB)", total or None))
            check(path)

        self._get(url, save)

    def wait(self, url: httpx.URL, seconds: float) -> None:
        """Pause, unless the server asks for longer than anyone would sit through."""
        if seconds > MAX_WAIT:
            raise self.error(
                url,
                f"the server asks for a pause of {seconds:,.0f} s, past the limit of "
                f"{MAX_WAIT:.0f} s; try again later",
            )
        if seconds > 0:
            for pause in track([seconds], f"Waiting {math.ceil(seconds)} s for {url.host}", 1):
                sleep(pause)

    def error(self, url: httpx.URL, cause: str, status: int | None = None) -> ServiceError:
        return ServiceError(self.clean(f"{address(url)}: {cause}"), status)

    def clean(self, text: str) -> str:
        """A server's words, fit to show: one short line without the key or terminal codes."""
        text = text.replace(self._key, "<key>") if self._key else text
        line = "".join(filter(str.isprintable, " ".join(text.split())))
        return line if len(line) <= DETAIL_LENGTH else line[:DETAIL_LENGTH] + "..."

    def _place_key(self, request: httpx.Request) -> None:
        # This runs on every hop, because httpx copies custom headers to redirects.
        request.headers.pop(KEY_HEADER, None)
        if self._key and _origin(request.url) == _origin(self.base):
            request.headers[KEY_HEADER] = self._key

    def _get(self, url: httpx.URL, consume: Callable[[httpx.Response], Result]) -> Result:
        for backoff in (*BACKOFF, None):
            status = asked = None
            try:
                with self._http.stream("GET", url) as response:
                    if response.is_success:
                        return consume(response)
                    status, asked = response.status_code, _retry_after(response)
                    cause = f"HTTP {status}: {self._complaint(response)}"
                    if status not in RETRIED_STATUSES:
                        raise self.error(url, cause, status)
            except httpx.TimeoutException:
                cause = f"no answer within {self._timeout:g} s"
            except (*RETRIED_FAULTS, DamagedReply) as error:
                cause = str(error) or "the connection broke"
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                # UnicodeError is how a bad host name shows.
                raise self.error(url, str(error)) from None
            if backoff is not None:
                self.wait(url, backoff if asked is None else asked)
        raise self.error(url, f"gave up after {len(BACKOFF) + 1} attempts: {cause}", status)

    def _body(self, response: httpx.Response) -> Iterator[bytes]:
        start, size = monotonic(), 0
        for chunk in response.iter_bytes():
            size += len(chunk)
            if size > MAX_BYTES:
                raise self.error(
                    response.url, f"the reply is past the limit of {MAX_BYTES:,} bytes"
                )
            if monotonic() - start > self._timeout + size / MIN_SPEED:
                raise DamagedReply(f"the reply arrives at under {MIN_SPEED:,} bytes a second")
            yield chunk

    def _complaint(self, response: httpx.Response) -> str:
        body = b"".join(self._body(response))
        try:
            return _describe(json.loads(body))
        except (ValueError, RecursionError):  # such as a proxy's HTML page
            return response.reason_phrase


def address(url: httpx.URL) -> str:
    """The URL without its query or password, for messages."""
    return f"{url.scheme}://{url.netloc.decode()}{url.path}"


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _describe(complaint: Any) -> str:
    """The text of an error in the shapes that OPTIMADE, FastAPI and API gateways use."""
    if isinstance(complaint, list):
        return "; ".join(map(_describe, complaint))
    if isinstance(complaint, dict):
        if "msg" in complaint and isinstance(complaint.get("loc"), list):
            return f"{'.'.join(map(str, complaint['loc']))}: {complaint['msg']}"
        for key in ("errors", "detail", "message", "error", "title"):
            if complaint.get(key):
                return _describe(complaint[key])
    return str(complaint)


def _retry_after(response: httpx.Response) -> float | None:
    """`Retry-After` in seconds. It is a whole number or a date."""
    text = response.headers.get("retry-after", "").strip()
    if text.isdecimal():
        return float(text)
    try:
        date = parsedate_to_datetime(text)
    except ValueError:
        return None
    return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _in_megabytes(chunks: Iterable[bytes]) -> Iterator[bytearray]:
    block = bytearray()
    for chunk in chunks:
        block += chunk
        while len(block) >= MEGABYTE:
            yield block[:MEGABYTE]
            del block[:MEGABYTE]
    if block:
        yield block
