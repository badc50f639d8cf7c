"""The engines. Each starts on first use, serves the whole test run, and is gone after it.

The servers are throwaway ones, which listen on a socket in a temporary folder and nowhere else.
"""

import atexit
import importlib.util
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import quote

from tests.support.places import absent
from tests.support.zetasql import ZetaSQL
from treegen.database.engines import connect
from treegen.errors import TreegenError

ENGINES = ("sqlite", "duckdb", "postgres", "mysql", "mariadb", "spark", "clickhouse")
LIGHT_ENGINES = ("sqlite", "duckdb")
"""In the quick run. A test whose `engine` parameter names another is marked `engine`."""
PASSWORD = "s3cret/p@ss wörd"
"""Of the user `ana` on each server."""

_DRIVERS = {
    "duckdb": "duckdb",
    "postgres": "psycopg",
    "mysql": "pymysql",
    "mariadb": "pymysql",
    "spark": "pyspark",
    "clickhouse": "chdb",
}
_START_SECONDS = 120
_running = ExitStack()
atexit.register(_running.close)


def require(engine):
    if engine in _DRIVERS and importlib.util.find_spec(_DRIVERS[engine]) is None:
        absent(f"{_DRIVERS[engine]} is not installed")
    if engine == "spark" and not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        absent("Spark needs Java")


@cache
def url(engine):
    """What `--db` takes."""
    require(engine)
    server = {"postgres": _postgres, "mysql": _mysql, "mariadb": _mariadb}.get(engine)
    return _running.enter_context(server()) if server else engine


@cache
def database(engine):
    """An open connection, shared by all tests."""
    return _running.enter_context(ZetaSQL() if engine == "bigquery" else connect(url(engine)))


@contextmanager
def _postgres():
    initdb, postgres = _program("initdb"), _program("postgres")
    with _folder() as folder:
        (folder / "password").write_text(PASSWORD, encoding="utf-8")
        (folder / "password").chmod(0o644)
        setup = [initdb, "-D", "data", "-U", "ana", "--pwfile=password", "-A", "scram-sha-256"]
        _set_up([*setup, "-E", "UTF8", "--locale=C", "--no-sync"], folder)
        address = f"postgres://ana:{quote(PASSWORD, safe='')}@/postgres?host={folder}"
        command = [postgres, "-D", "data", "-k", folder, "-c", "listen_addresses=", "-c", "fsync=off"]
        with _serving(command, folder, address, signal.SIGINT):
            yield address


@contextmanager
def _mariadb():
    install, server = _program("mariadb-install-db"), _program("mariadbd")
    with _folder() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        _set_up([install, *common, "--skip-test-db", "--auth-root-authentication-method=normal"], folder)
        with _serving_mysql([server, *common], folder) as address:
            yield address


@contextmanager
def _mysql():
    server = os.environ.get("TREEGEN_MYSQLD") or _program("mysqld")
    if b"MariaDB" in subprocess.check_output([server, "--no-defaults", "--version"]):
        absent("mysqld is MariaDB's; name MySQL's own in TREEGEN_MYSQLD")
    with _folder() as folder:
        common = [server, "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"]
        _set_up([*common, "--initialize-insecure"], folder)
        with _serving_mysql([*common, "--mysqlx=OFF"], folder) as address:
            yield address


@contextmanager
def _serving_mysql(command, folder):
    (folder / "init.sql").write_text(
        "SET NAMES utf8mb4;\nCREATE DATABASE bank;\n"
        f"CREATE USER ana@localhost IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO ana@localhost;\n",
        encoding="utf-8",
    )
    (folder / "init.sql").chmod(0o644)
    address = f"mysql://ana:{quote(PASSWORD, safe='')}@localhost/bank?unix_socket={folder}/socket"
    settings = [f"--socket={folder}/socket", f"--init-file={folder}/init.sql", "--skip-networking"]
    # The data is not kept, and an orderly shutdown of MySQL can hang.
    with _serving([*command, *settings, "--character-set-server=utf8mb4"], folder, address, signal.SIGKILL):
        yield address


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join(map(str, [os.environ["PATH"], *debian, "/usr/sbin"]))
    return shutil.which(name, path=path) or absent(f"{name} is not installed")


def _account():
    """No server runs as root."""
    return "nobody" if os.geteuid() == 0 else None


@contextmanager
def _folder():
    # Not pytest's folder: a socket's path must be short, and another account must be able to reach it.
    with tempfile.TemporaryDirectory(prefix="treegen-", dir="/tmp") as name:
        shutil.chown(name, _account() or os.geteuid())
        yield Path(name)


def _launch(command, folder):
    with (folder / "log").open("ab") as log:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder)},
            user=_account(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def _set_up(command, folder):
    assert _launch(command, folder).wait() == 0, (folder / "log").read_text()


@contextmanager
def _serving(command, folder, address, stop):
    process = _launch(command, folder)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(address):
            assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.2)
        yield
    finally:
        process.send_signal(stop)
        process.wait()


def _answers(address):
    try:
        connect(address).close()
    except TreegenError:
        return False
    return True
