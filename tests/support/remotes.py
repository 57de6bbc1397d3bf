"""Several machines in scratch folders, with a real sshd and a real PostgreSQL on loopback."""

import getpass
import itertools
import os
import select
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from backtrail import Backtrail
from backtrail.core.workspace import Workspace
from tests.support.history import History
from tests.support.running import until
from tests.support.sandbox import Cli, clean_environment, program

_databases = itertools.count()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Computer:
    """A home folder and a store of its own."""

    def __init__(self, folder, stack):
        folder.mkdir()
        self.folder, self.env, self._stack = folder, clean_environment(folder), stack
        self.state = Path(self.env["BACKTRAIL_HOME"])
        self.history = stack.enter_context(History(Path(self.env["HOME"])))
        self.configure("")

    def configure(self, toml):
        self.state.mkdir(exist_ok=True)
        (self.state / "config.toml").write_text(f'machine_name = "{self.folder.name}"\n{toml}')

    def workspace(self):
        return self._stack.enter_context(Workspace(self.env))

    def trail(self):
        return self._stack.enter_context(Backtrail(self.env))

    def run(self, *arguments, **options):
        return Cli().run(*arguments, env=self.env, **{"cwd": self.env["HOME"], **options})

    def json(self, *arguments, **options):
        return Cli().json(*arguments, env=self.env, **{"cwd": self.env["HOME"], **options})

    def start(self, *arguments):
        return Cli().start(*arguments, env=self.env)

    def sync(self, *arguments, **options):
        """(sent, received) for the one remote, which must have had no problem."""
        with Backtrail(self.env) as trail:
            (result,) = trail.sync(*arguments, **options)
        assert result.problem is None
        return result.sent, result.received

    def reach(self, other, name=None, **options):
        """Start an sshd whose logins land on the other computer, and add it as a remote."""
        url = other.serve_ssh(self)
        self.trail().add_remote(name or other.folder.name, url, **options)
        return url

    def serve_ssh(self, client):
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin") or program("sshd")
        port, folder = free_port(), Path(tempfile.mkdtemp(dir=self.folder))
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        key = client.ssh_key()
        variables = " ".join(f'"{name}={value}"' for name, value in self.env.items())
        (folder / "config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {self.ssh_key()}\nAuthorizedKeysFile {key}.pub\n"
            f"PidFile none\nStrictModes no\nUsePAM yes\nPasswordAuthentication no\nPermitUserRC no\n"
            f"KbdInteractiveAuthentication no\nKexAlgorithms curve25519-sha256\nSetEnv {variables}\n"
        )
        self.sshd = self._stack.enter_context(
            subprocess.Popen([sshd, "-D", "-e", "-f", folder / "config"], stderr=subprocess.DEVNULL)
        )
        self._stack.callback(self.sshd.kill)
        until(lambda: is_listening(port))
        return f"ssh://{getpass.getuser()}@127.0.0.1:{port}"

    def ssh_key(self):
        """Also puts an `ssh` on the PATH that knows this key, and none of the real user's settings."""
        key = self.folder / "key"
        if not key.exists():
            subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
            (self.folder / "ssh_config").write_text(
                f"IdentityFile {key}\nIdentitiesOnly yes\nIdentityAgent none\nStrictHostKeyChecking no\n"
                "UserKnownHostsFile /dev/null\nLogLevel ERROR\n"
            )
            self.script("ssh", f'exec {program("ssh")} -F {self.folder}/ssh_config "$@"')
        return key

    def script(self, name, body):
        (folder := self.folder / "bin").mkdir(exist_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
        if not self.env["PATH"].startswith(str(folder)):
            self.env["PATH"] = f"{folder}:{self.env['PATH']}"
        return str(folder / name)


@pytest.fixture
def computers(tmp_path):
    with ExitStack() as stack:
        yield lambda *names: [Computer(tmp_path / name, stack) for name in names]


class Postgres:
    """A server that trusts loopback, with the ordinary roles `first` and `second`."""

    def __init__(self, stack):
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        programs = max(found).parent if found else Path(program("initdb")).parent
        self.port, folder = free_port(), stack.enter_context(tempfile.TemporaryDirectory())
        # It refuses to run as root.
        options = {"user": "nobody"} if os.geteuid() == 0 else {}
        if options:
            shutil.chown(folder, "nobody")
        options |= {"cwd": folder, "env": {"LANG": "C.UTF-8"}, "stdout": subprocess.DEVNULL}
        subprocess.run(
            [programs / "initdb", "-N", "-A", "trust", "-U", "admin", "data"], check=True, **options
        )
        settings = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.process = stack.enter_context(
            subprocess.Popen(
                [programs / "postgres", "-D", "data", *settings], stderr=subprocess.DEVNULL, **options
            )
        )
        stack.callback(self.process.send_signal, 2)
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        until(lambda: subprocess.run(ready, check=False).returncode == 0)
        Hub(self.port, "postgres").sql("admin", "CREATE ROLE first LOGIN; CREATE ROLE second LOGIN")

    def new_hub(self):
        """`first` owns the database, and so may create the tables."""
        name = f"hub{next(_databases)}"
        Hub(self.port, "postgres").sql("admin", f"CREATE DATABASE {name} OWNER first")
        return Hub(self.port, name)


class Hub:
    def __init__(self, port, database):
        self.port, self.database = port, database

    def url(self, role="first", port=None):
        return f"postgresql://{role}@127.0.0.1:{port or self.port}/{self.database}"

    def sql(self, role, statement, values=None):
        import psycopg

        with psycopg.connect(self.url(role), autocommit=True) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else cursor.rowcount

    def join(self, *computers, role="first"):
        for computer in computers:
            computer.trail().add_remote("hub", self.url(role))


@pytest.fixture(scope="session")
def postgres():
    with ExitStack() as stack:
        yield Postgres(stack)


@pytest.fixture
def hub(postgres):
    return postgres.new_hub()


class Cutter:
    """A relay on loopback that cuts each connection once `budget` bytes have passed."""

    def __init__(self, target_port):
        self.budget = self.passed = 0
        self._target, self._listener = target_port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.passed = 0
                with (
                    client,
                    socket.create_connection(("127.0.0.1", self._target)) as server,
                    suppress(OSError),
                ):
                    self._relay({client: server, server: client})

    def _relay(self, partner):
        while True:
            for end in select.select(list(partner), [], [])[0]:
                data = end.recv(2048)
                self.passed += len(data)
                if not data or 0 < self.budget < self.passed:
                    return
                partner[end].sendall(data)
