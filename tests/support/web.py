"""A real `backtrail serve` on a port that the system chose."""

import http.client
import json
import signal
import subprocess
import sys
import time
from typing import NamedTuple

import pytest


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Server:
    """`output` is everything that it printed, once it has stopped."""

    def __init__(self, *arguments, port=0, env=None):
        command = [sys.executable, "-m", "backtrail", "serve", "--port", str(port), *arguments]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, env=env, encoding="utf-8", **pipes)
        self.output = ""
        while "Serving at " not in self.output:
            line = self.process.stdout.readline()
            assert line, f"the server did not start:\n{self.output}"
            self.output += line
        self.address = line.split()[2].rstrip("/")
        self.port = int(self.address.rpartition(":")[2])
        self.link = subprocess.check_output(
            [*command[:4], "--url", "--port", str(self.port)], env=env, text=True
        ).strip()
        self.token = self.link.partition("token=")[2]

    def request(self, method, path, body=None, *, headers=None, token=True):
        headers = ({"X-Api-Token": self.token} if token else {}) | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path, status=200):
        return _expect(self.request("GET", path), status)

    def post(self, path, body=None, status=200):
        return _expect(self.request("POST", path, body), status)

    def settle(self):
        """Wait until what is on disk has been read and indexed."""
        eventually(lambda: self.get("/api/search?q=x&mode=keyword").json["complete"])
        return self

    def stop(self, number=signal.SIGTERM):
        if self.process.returncode is None:
            self.process.send_signal(number)
            self.output += self.process.communicate(timeout=60)[0]
        return self.process.returncode


def _expect(reply, status):
    assert reply.status == status, reply.text
    return reply


def visit(page, server, path):
    page.goto(f"{server.address}{path}{'&' if '?' in path else '?'}token={server.token}")


def eventually(look, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return found


@pytest.fixture
def serve(env):
    """Starts servers, and fails the test if one logged a traceback or its token."""
    started = []

    def start(*arguments, **options):
        started.append(Server(*arguments, **options))
        return started[-1].settle()

    yield start
    for server in started:
        server.stop()
    for server in started:
        assert "Traceback" not in server.output, server.output
        assert server.token not in server.output
