"""The options of a MySQL URL mean what they say, on a server that offers TLS."""

import pytest

from tests.support import engines
from treegen.database.engines import connect
from treegen.errors import TreegenError

pytestmark = pytest.mark.engine


def server():
    return engines.url("mysql")


def uses_tls(options):
    with connect(f"{server()}&{options}") as database:
        return bool(database.query("SHOW SESSION STATUS LIKE 'Ssl_cipher'").rows[0][1])


def own_ca():
    return f"{engines.database('mysql').query('SELECT @@datadir').rows[0][0]}ca.pem"


@pytest.mark.parametrize("word", ["false", "0", "OFF"])
def test_a_switch_that_is_off_is_off(word):
    assert uses_tls(f"ssl_disabled={word}&ssl=true")
    with connect(f"{server()}&local_infile={word}") as database:
        assert not database.connection._local_infile


def test_tls_can_be_turned_off():
    assert not uses_tls("ssl_disabled=true")


def test_a_ca_alone_is_checked():
    assert uses_tls(f"ssl_ca={own_ca()}")
    # This certificate did not sign the server's.
    other = own_ca().replace("ca.pem", "client-cert.pem")
    with pytest.raises(TreegenError, match="CERTIFICATE_VERIFY_FAILED"):
        uses_tls(f"ssl_ca={other}")
    assert uses_tls(f"ssl_ca={other}&ssl_verify_cert=false")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("ssl_disabled=maybe", "ssl_disabled takes true or false"),
        ("connect_timeout=soon", "takes a whole number"),
        ("ssl_disabled=true&ssl_ca=ca.pem", "leave one out"),
        ("ssl_verify_identity=true", "add ssl_ca=FILE"),
    ],
)
def test_options_that_cannot_be_obeyed_are_refused(options, words):
    with pytest.raises(TreegenError, match=words):
        uses_tls(options)
