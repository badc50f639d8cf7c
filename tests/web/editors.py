"""An editor that the test starts on a free port of this machine, and a client for it."""

import http.client
import json
import warnings
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from tests.support.places import EXAMPLES
from treegen import TreegenWarning
from treegen.tables.options import DEFAULT_OPTIONS
from treegen.web.api import Api
from treegen.web.opening import open_session
from treegen.web.server import listening, serving

LOANS = EXAMPLES / "loans.csv"
POLICY = """\
input income: number
input home: text in {"owner", "parents", "rent"}
input late_payments: number
output status: text in {"bad", "good"}
recipe ignore id

# Agreed with the board.
if late_payments>2:
  return "bad"   because "arrears"
elif income <= 20000:
  if home == "rent":
    return "bad"
  else:
    return "good"
else:
  return "good"
"""


class Client:
    """Makes the page's requests, with the last revision that it saw."""

    def __init__(self, address):
        self.address = address
        self.port, self.path = urlsplit(address).port, urlsplit(address).path
        self.state = {}
        self.call("state")

    def http(self, method, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def call(self, name, expect=200, **fields):
        body = json.dumps({"revision": self.state.get("revision"), **fields})
        status, _, content = self.http("POST", f"{self.path}api/{name}", body)
        assert status == expect, content
        reply = json.loads(content)
        self.state = reply.get("state", self.state)
        return reply

    def refusal(self, name, **fields):
        """The message of a request that must fail and change nothing. Others may change the file."""
        before = self.call("state")["state"]
        message = self.call(name, 422, **fields)["error"]
        after = self.call("state")["state"]
        assert after == before | {"has_file_changed": after["has_file_changed"]}
        return message

    def save(self, **fields):
        return self.call("save", fingerprint=self.call("compare")["fingerprint"], **fields)

    @property
    def text(self):
        return self.state["text"]

    @property
    def rows(self):
        return {row["key"]: row for row in self.state["rows"]}


@contextmanager
def editor(path, table=LOANS, holdout=None, **options):
    with warnings.catch_warnings(record=True, action="always", category=TreegenWarning) as printed:
        session = open_session(path, table, holdout, DEFAULT_OPTIONS, **options)
    assert session.warnings == [str(each.message) for each in printed if each.category is TreegenWarning]
    with listening(0) as listener, serving(Api(session), listener) as address:
        yield Client(address)
