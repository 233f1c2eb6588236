"""Fixtures for every test that makes requests."""

import socket

import pytest
from sources.services import KEY, Server

from orbifield.sources import client


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, tmp_path):
    """No test may reach a real service, or use the developer's key, proxy or cache."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host != "127.0.0.1":
            pytest.fail(f"a test tried to reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in ("http_proxy", "https_proxy", "all_proxy", "mp_api_endpoint", "orbifield_mirror"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("MP_API_KEY", KEY)
    monkeypatch.setenv("ORBIFIELD_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses that the client would have slept."""
    seconds = []
    monkeypatch.setattr(client, "sleep", seconds.append)
    return seconds


@pytest.fixture
def serve():
    servers = []

    def start(app):
        servers.append(Server(app))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
