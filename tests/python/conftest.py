"""These tests use the installed package and its `medusa` command, with services on free loopback ports."""

import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

import medusa

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "medusa"]

# The caller's own database, tracking server and key must stay out of the tests.
for variable in [name for name in os.environ if name.startswith(("DATABASE_URL", "MLFLOW_", "MEDUSA_"))]:
    del os.environ[variable]
os.environ["MPLBACKEND"] = "Agg"


def eventually(check, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Server:
    def __init__(self, folder, *flags):
        self.folder, self.flags, self.url = folder, flags, "http://127.0.0.1:0"
        self.start()

    def start(self):
        command = [*COMMAND, "serve", "--listen", self.url.removeprefix("http://"), *self.flags]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().split()[-1]

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Network(socketserver.ThreadingTCPServer):
    """Stands between a robot and a server. `state` is `up`, `silent`, `reset`, `lossy`, or a reply to give.

    A lossy network delivers each request and loses its reply.
    """

    daemon_threads = True

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.state, self.failures = ("127.0.0.1", int(server.url.rsplit(":", 1)[1])), "up", 0
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, robot, _):
        with suppress(OSError), socket.create_connection(self.target) as server:
            threading.Thread(target=self.pass_replies, args=[server, robot], daemon=True).start()
            while data := robot.recv(1 << 16):
                state = self.state
                if state in ("up", "lossy"):
                    server.sendall(data)
                    continue
                self.failures += 1
                if isinstance(state, bytes):
                    robot.sendall(state)
                while self.state == "silent":
                    time.sleep(0.01)
                break
            server.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, server, robot):
        with suppress(OSError):
            while data := server.recv(1 << 16):
                if self.state == "lossy":
                    self.failures += 1
                    robot.shutdown(socket.SHUT_RDWR)
                robot.sendall(data)


def page(status):
    """What a gateway or a captive portal sends."""
    return f"HTTP/1.1 {status} Oops\r\nContent-Length: 6\r\nConnection: close\r\n\r\n<html>".encode()


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    yield server
    server.kill()


@pytest.fixture
def network(server):
    with Network(server) as network:
        yield network
        network.state = "reset"
        network.shutdown()


@pytest.fixture
def tiger():
    return medusa.Model.world("tiger")
