import gzip
import itertools
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from sources.services import KEY, Reply, dropped, silence, status, truncated

from orbifield._progress import tracking
from orbifield.errors import OrbifieldError
from orbifield.sources import client
from orbifield.sources.client import BACKOFF, Client

PAGE = {"data": [{"id": "a"}], "meta": {"n": 1}}


@pytest.fixture
def server(serve):
    return serve(lambda _: Reply(PAGE))


def get(server, timeout=5):
    with Client(server.url, timeout, KEY) as session:
        return session.get_page(session.base)


def broken_gzip(reply):
    return Reply(gzip.compress(reply.content)[::-1], headers={"Content-Encoding": "gzip"})


PASSING_FAULTS = {
    "dropped": (dropped, "without sending complete"),
    "truncated": (truncated, "cut short"),
    "html": (status(200, b"<html>Sign in</html>"), "not JSON"),
    "gzip": (broken_gzip, "decompressing"),
    "429": (status(429), "HTTP 429: Too Many Requests"),
    "500": (status(500, {"detail": "database fault"}), "HTTP 500: database fault"),
    "502": (status(502, b"<html>"), "HTTP 502: Bad Gateway"),
    "504": (status(504), "HTTP 504"),
}


@pytest.mark.parametrize(("fault", "cause"), PASSING_FAULTS.values(), ids=PASSING_FAULTS)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_named(server, waits, fault, cause):
    server.faults = {0: fault, 1: fault}
    assert get(server) == PAGE
    assert waits == [0.5, 1.0]
    server.fail_always(fault)
    with pytest.raises(OrbifieldError, match=f"gave up after 6 attempts: .*{cause}"):
        get(server)
    assert waits[2:] == list(BACKOFF)


def test_silence_times_out(server):
    server.fail_always(silence)
    with pytest.raises(OrbifieldError, match=r"no answer within 0\.03 s"):
        get(server, timeout=0.03)


def test_a_trickle_times_out(server, monkeypatch):
    monkeypatch.setattr(client, "monotonic", itertools.count(step=100).__next__)
    with pytest.raises(OrbifieldError, match="under 1,000 bytes a second"):
        get(server)


def test_a_server_that_is_down_is_named(server):
    server.stop()
    with pytest.raises(OrbifieldError, match=f"{server.url}/: gave up"):
        get(server)


@pytest.mark.parametrize("code", [400, 401, 403, 404, 422, 501, 553])
def test_a_refusal_is_not_retried(server, code):
    server.fail_always(status(code, {"errors": [{"detail": "one"}, {"title": "two"}]}))
    with pytest.raises(OrbifieldError, match=f"HTTP {code}: one; two"):
        get(server)
    assert len(server.requests) == 1


def test_a_validation_error_names_the_parameter(server):
    server.fail_always(status(422, {"detail": [{"loc": ["query", "elements"], "msg": "too long"}]}))
    with pytest.raises(OrbifieldError, match=r"query\.elements: too long"):
        get(server)


def test_retry_after_is_obeyed_as_seconds_or_a_date(server, waits):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=90), usegmt=True)
    server.faults = {
        0: status(429, Retry_After="17"),
        1: status(503, Retry_After=date),
        2: status(429, Retry_After="soon"),
        3: status(429, Retry_After="Wed, 21 Oct 2015 07:28:00 GMT"),
    }
    assert get(server) == PAGE
    assert waits == [17, pytest.approx(85, abs=5), BACKOFF[2]]


def test_a_very_long_retry_after_is_an_error(server, waits):
    server.fail_always(status(429, Retry_After="86400"))
    with pytest.raises(OrbifieldError, match="pause of 86,400 s"):
        get(server)
    assert not waits


@pytest.mark.parametrize("body", [[1], {"data": None}, {"data": [None]}, {"errors": ["down"]}])
def test_json_of_another_shape_is_refused(server, body):
    server.fail_always(status(200, body))
    with pytest.raises(OrbifieldError, match="no list of entries"):
        get(server)


def test_a_reply_is_limited_by_its_unpacked_size(server, monkeypatch):
    monkeypatch.setattr(client, "MAX_BYTES", 10_000)
    server.fail_always(status(200, gzip.compress(b" " * 100_000), Content_Encoding="gzip"))
    with pytest.raises(OrbifieldError, match="past the limit of 10,000 bytes"):
        get(server)


def test_the_key_stays_with_its_host_through_redirects(server, serve):
    other = serve(lambda _: Reply(status=302, headers={"Location": f"{server.url}/back"}))
    server.faults = {0: status(307, Location="/moved"), 1: status(302, Location=other.url)}
    assert get(server) == PAGE
    assert [request.headers["x-api-key"] for request in server.requests] == [KEY] * 3
    assert len(other.requests) == 1
    assert KEY not in repr(other.requests)


def test_the_key_does_not_follow_a_link(server, serve):
    other = serve(lambda _: Reply(PAGE))
    with Client(server.url, 5, KEY) as session:
        assert session.get_page(session.base.join(other.url)) == PAGE
    assert KEY not in repr(other.requests)


def test_a_redirect_loop_ends(server):
    server.fail_always(status(302, Location="/"))
    with pytest.raises(OrbifieldError, match="redirects"):
        get(server)


def test_messages_hold_no_key_and_no_terminal_codes(server):
    server.fail_always(status(401, {"message": f"\x1b[2J{KEY}\nis wrong" + "!" * 5000}))
    with pytest.raises(OrbifieldError, match=r"401: \[2J<key> is wrong!+\.\.\.$") as caught:
        get(server)
    assert len(str(caught.value)) < 500


@pytest.mark.parametrize("url", ["", "127.0.0.1/optimade", "ftp://127.0.0.1", "http://127.0.0.1:x"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(OrbifieldError, match="not a web address"):
        Client(url, 5)


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
def test_a_bad_timeout_is_refused(server, timeout):
    with pytest.raises(OrbifieldError, match="time-out"):
        get(server, timeout)


def test_unusable_certificate_settings_are_named(server, monkeypatch, tmp_path):
    (tmp_path / "bad.pem").write_text("not a certificate")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "bad.pem"))
    with pytest.raises(OrbifieldError, match="certificate settings"):
        get(server)


def test_a_host_name_that_cannot_be_encoded_is_an_error(server, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: "a..b".encode("idna"))
    with pytest.raises(OrbifieldError, match="idna"):
        get(server)


def test_a_download_reports_megabytes(serve, tmp_path):
    content = bytes(range(256)) * 10_000
    server, seen = serve(lambda _: Reply(content)), []

    def tracker(items, _, total):
        seen.extend(items)
        assert total == len(seen) == 3
        return seen

    with Client(server.url, 5) as session, tracking(tracker):
        session.download(session.base, tmp_path / "file", lambda _: None)
    assert seen
    assert (tmp_path / "file").read_bytes() == content
