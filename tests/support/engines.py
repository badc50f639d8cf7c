"""The engines. Each starts on first use, serves the whole test run, and is gone after it.

The servers are throwaway ones, which listen on a socket in a temporary folder and nowhere else. Trino has no
such socket, and listens on loopback.
"""

import atexit
import hashlib
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote

from tests.support.places import absent
from tests.support.zetasql import ZetaSQL
from treegen.database.engines import connect
from treegen.errors import TreegenError

ENGINES = ("sqlite", "duckdb", "postgres", "mysql", "mariadb", "spark", "clickhouse", "trino")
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
    "trino": "trino",
}
_START_SECONDS = 240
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
    server = {"postgres": _postgres, "mysql": _mysql, "mariadb": _mariadb, "trino": _trino}.get(engine)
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
        f"CREATE USER ana@localhost IDENTIFIED BY '{PASSWORD}';\n"
        "GRANT ALL ON *.* TO ana@localhost WITH GRANT OPTION;\n",
        encoding="utf-8",
    )
    (folder / "init.sql").chmod(0o644)
    address = f"mysql://ana:{quote(PASSWORD, safe='')}@localhost/bank?unix_socket={folder}/socket"
    settings = [f"--socket={folder}/socket", f"--init-file={folder}/init.sql", "--skip-networking"]
    # The data is not kept, and an orderly shutdown of MySQL can hang.
    with _serving([*command, *settings, "--character-set-server=utf8mb4"], folder, address, signal.SIGKILL):
        yield address


@contextmanager
def _trino():
    """Serves `ana` over HTTPS with her password. The port after that one is plain HTTP, open to any user."""
    home = Path(os.environ.get("TREEGEN_TRINO") or absent("name Trino's folder in TREEGEN_TRINO")).resolve()
    # The Java that conda-forge installs beside it is of the version that it needs.
    java = shutil.which("java", path=home.parent.parent / "bin") or _program("java")
    port = _two_free_ports()
    with _folder() as folder:
        for name, text in _trino_settings(port).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        (folder / "plugin").mkdir()
        for plugin in ("memory", "password-authenticators"):
            (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
        request = [_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
        request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "ca.pem"]
        _set_up(request, folder)
        (folder / "server.pem").write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())
        # A test run is too short to repay the optimising compiler or a concurrent collector.
        command = [java, "-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        command += ["-XX:ReservedCodeCacheSize=256M", "-Djdk.attach.allowAttachSelf=true"]
        command += ["-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
        login = f"ana:{quote(PASSWORD, safe='')}"
        address = f"trino://{login}@127.0.0.1:{port}/memory/default?verify={folder}/ca.pem"
        # It answers a login some seconds before it has a node for the catalog.
        trial = ["CREATE TABLE ready AS SELECT 1 AS x", "DROP TABLE ready"]
        with _serving(command, folder, address, signal.SIGKILL, trial):
            yield address


def _trino_settings(port):
    """The files of its settings. Every limit on a query keeps its default."""
    salt = b"treegen"
    digest = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), salt, 1000)
    login = "password-authenticator.name=file\nfile.password-file=users\n"
    server = {
        "node.environment": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "discovery.uri": f"http://127.0.0.1:{port + 1}",
        "http-server.http.port": port + 1,
        "http-server.https.enabled": "true",
        "http-server.https.port": port,
        "http-server.https.keystore.path": "server.pem",
        "http-server.authentication.type": "PASSWORD",
        "http-server.authentication.allow-insecure-over-http": "true",
        "http-server.log.enabled": "false",
        "internal-communication.shared-secret": "throwaway",
        "query.max-history": 5,
        "query.min-expire-age": "5s",
        "task.concurrency": 1,
    }
    return {
        "etc/config.properties": "".join(f"{name}={value}\n" for name, value in server.items()),
        "etc/catalog/memory.properties": "connector.name=memory\n",
        "etc/password-authenticator.properties": login,
        "users": f"ana:1000:{salt.hex()}:{digest.hex()}\n",
    }


def _two_free_ports():
    """The first of two free ports in a row."""
    while True:
        with socket.socket() as first, socket.socket() as second, suppress(OSError, OverflowError):
            first.bind(("127.0.0.1", 0))
            port = first.getsockname()[1]
            second.bind(("127.0.0.1", port + 1))
            return port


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
def _serving(command, folder, address, stop, trial=()):
    process = _launch(command, folder)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(address, trial):
            assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.2)
        yield
    finally:
        process.send_signal(stop)
        process.wait()


def _answers(address, trial):
    try:
        with closing(connect(address)) as connection:
            for statement in trial:
                connection.query(statement)
    except TreegenError:
        return False
    return True
