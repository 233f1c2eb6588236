"""Run the reference OPTIMADE server on loopback, and print its port.

It has a process of its own because it takes over the global warning handler.
"""

import os
import socket
import sys


def die_on_contact(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("the reference server must contact nothing:", event, arguments, file=sys.stderr)
        os._exit(1)


def main():
    sys.addaudithook(die_on_contact)
    import optimade.utils

    optimade.utils.get_providers = lambda **_: []  # would download the list of providers

    import uvicorn
    from optimade.server.config import ServerConfig
    from optimade.server.create_app import create_app

    config = ServerConfig(
        database_backend="mongomock",
        insert_test_data=True,
        page_limit=5,
        page_limit_max=5,
        provider_fields={"structures": ["chemsys"]},
        aliases={"structures": {"id": "task_id", "immutable_id": "_id"}},
    )
    app = create_app(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"port {listener.getsockname()[1]}", flush=True)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe from here on
        uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none")).run([listener])


if __name__ == "__main__":
    main()
