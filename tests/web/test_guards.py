"""Who the server answers, over real HTTP."""

import json
import re

import pytest

from tests.support.places import ROOT
from tests.web.editors import POLICY, Client, editor
from treegen.web import actions, server


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    path = tmp_path_factory.mktemp("guards") / "policy.rules"
    path.write_text(POLICY)
    with editor(path) as opened:
        yield opened


def prune(client, prefix=None, **headers):
    body = json.dumps({"revision": 0, "node": ""})
    return client.http("POST", f"{prefix or client.path}api/prune", body, **headers)[0]


def test_every_request_needs_the_token(client):
    token = client.path.strip("/")
    assert len(token) >= 32
    for prefix in (
        "/",
        f"/{token[:-1]}/",
        f"/{token}x/",
        f"/{token.swapcase()}/",
        "/%C3%A9/",
        f"/x/{token}/",
    ):
        for name in ("", "main.js", "index.html"):
            status, _, content = client.http("GET", prefix + name)
            assert status == 403
            assert token.encode() not in content
        assert prune(client, prefix) == 403
    assert client.call("state")["state"]["text"] == POLICY


def test_each_run_has_its_own_token_on_loopback(client, path):
    with editor(path) as other:
        assert other.path != client.path
    with server.listening(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize("host", ["rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test:80", ""])
def test_another_host_is_refused(client, host):
    assert client.http("GET", client.path, Host=host)[0] == 403
    assert prune(client, Host=host, Origin=f"http://{host}") == 403


@pytest.mark.parametrize(
    "origin", ["http://other.test", "null", "http://127.0.0.1:1", "http://127.0.0.1", ""]
)
def test_another_origin_is_refused(client, origin):
    assert prune(client, Origin=origin) == 403
    assert client.call("state")["state"]["text"] == POLICY


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1:9000", "[::1]:9000"])
def test_a_tunnel_may_end_at_another_port(client, host):
    assert client.http("POST", f"{client.path}api/state", "{}", Host=host, Origin=f"http://{host}")[0] == 200


@pytest.mark.parametrize("name", ["", "main.js", "absent.js", "api/state", "../"])
def test_every_reply_confines_the_page(client, name):
    headers = client.http("GET", client.path + name)[1]
    policy = headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy
    assert "frame-ancestors 'none'" in policy
    assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")


@pytest.mark.parametrize(
    "name", ["../__init__.py", "..%2F__init__.py", "%2e%2e/sql/select.sql.j2", "policy.rules"]
)
def test_no_path_names_a_file(client, name):
    assert client.http("GET", client.path + name)[0] == 404


def test_the_page_has_all_its_files_and_writes_no_markup(client):
    for file in (ROOT / "templates" / "web").iterdir():
        assert client.http("GET", client.path + file.name)[::2] == (200, file.read_bytes())
        text = file.read_text(encoding="utf-8").replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"https?://|innerHTML|outerHTML|insertAdjacentHTML|\beval\(", text), file.name


def test_a_large_request_is_refused(client, monkeypatch):
    address = f"{client.path}api/type"
    assert client.http("POST", address, Content_Length=str(server.MAX_REQUEST_BYTES + 1))[0] == 413
    monkeypatch.setattr(server, "MAX_REQUEST_BYTES", 100)
    assert client.http("POST", address, iter([b" " * 200]))[0] == 413


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", pytest.param(b"[" * 100_000, id="deep")])
def test_a_request_must_be_an_object(client, body):
    assert client.http("POST", f"{client.path}api/state", body)[0] == 400


def test_fields_are_checked(client):
    assert "no such request" in client.refusal("format")
    assert "field node is no str" in client.refusal("prune", node=1)
    assert "lacks the field node" in client.refusal("prune")
    assert "no list of objects" in client.refusal("divide", node="", column="income", edits=[1])
    move = {"kind": "move", "edge": 0, "position": float("nan")}
    assert "not finite" in client.refusal("divide", node="", column="late_payments", edits=[move])


def test_a_fault_in_one_request_does_not_end_the_session(client, monkeypatch, capfd):
    monkeypatch.setitem(actions.ACTIONS, "prune", actions.Action("Prune", lambda *_: 1 / 0))
    assert "ZeroDivisionError" in client.call("prune", 500, node="")["error"]
    assert "Traceback" in capfd.readouterr().err
    assert Client(client.address).text == POLICY
