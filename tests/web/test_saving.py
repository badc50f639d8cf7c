"""Saving, also when someone else has changed the file."""

import pandas as pd
import pytest

import treegen
from tests.web.editors import LOANS, POLICY, editor
from treegen.web import model_file

MINE = POLICY.replace("late_payments>2", "late_payments>1")
THEIRS = POLICY.replace("20000", "25000")


def test_the_preview_lists_who_flips_and_saving_writes_only_the_file(client, path):
    client.call("type", text=MINE)
    preview = client.call("compare")
    flips = (treegen.parse(POLICY).predict(LOANS) != treegen.parse(MINE).predict(LOANS)).nonzero()[0]
    (sample,) = preview["samples"]
    rate = (pd.read_csv(LOANS).status[flips] == "bad").mean()
    assert sample["moves"] == [
        {"old": "good", "new": "bad", "rows": len(flips), "level": pytest.approx(rate)}
    ]
    assert sample["examples"][0][:3] == [str(flips[0] + 1), "good", "bad"]
    assert "+if late_payments>1:" in preview["lines"]
    assert path.read_text() == POLICY
    assert client.save()["state"]["is_saved"]
    assert path.read_text() == MINE
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mixed.rules", "\ufeff" + POLICY.replace("\n", "\r\n", 3).rstrip()),
        ("dense.json", " ".join(treegen.parse(POLICY).to_json().split())),
    ],
    ids=["rules", "json"],
)
def test_saving_without_an_edit_changes_no_byte(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode())
    with editor(path) as client:
        client.call("prune", node="")
        client.call("undo")
        client.save()
    assert path.read_bytes() == content.encode()


def test_line_ends_and_the_byte_order_mark_stay(path):
    path.write_bytes(("\ufeff" + POLICY.replace("\n", "\r\n")).encode())
    with editor(path) as client:
        assert client.text == POLICY
        client.call("type", text=MINE)
        client.save()
    assert path.read_bytes() == ("\ufeff" + MINE.replace("\n", "\r\n")).encode()


def test_json_stays_json(tmp_path):
    treegen.parse(POLICY).save(path := tmp_path / "policy.json")
    with editor(path) as client:
        client.call("type", text=MINE)
        client.save()
        assert not client.call("compare")["is_foreign"]
    assert path.read_text() == treegen.parse(MINE).to_json()


@pytest.mark.parametrize("name", ["new.rules", "new.json"])
def test_a_new_model_has_no_file_until_it_is_saved(tmp_path, name):
    with editor(path := tmp_path / name, target="status") as client:
        assert list(client.rows) == [""]
        client.call("split", node="", test="late_payments > 2")
        assert not path.exists()
        client.save()
    assert treegen.load(path) == treegen.parse(client.text)
    assert path.read_text().startswith("{") == name.endswith(".json")


def test_a_changed_file_is_replaced_only_by_choice_and_is_kept(client, path):
    client.call("type", text=MINE)
    assert not client.state["has_file_changed"]
    path.write_text(THEIRS)
    assert client.call("state")["state"]["has_file_changed"]
    preview = client.call("compare")
    assert preview["is_foreign"]
    assert "-elif income <= 25000:" in preview["lines"]
    assert "has changed" in client.refusal("save", fingerprint=preview["fingerprint"])
    assert path.read_text() == THEIRS
    (kept,) = client.save(replaces_theirs=True)["state"]["set_aside"]
    assert (path.read_text(), kept["content"], kept["name"]) == (MINE, THEIRS, "policy.theirs.rules")
    client.call("reopen", version=kept["id"])
    assert client.text == THEIRS


def test_loading_theirs_keeps_mine(client, path):
    client.call("type", text=MINE)
    path.write_text(THEIRS)
    state = client.call("load", fingerprint=client.call("compare")["fingerprint"])["state"]
    assert (state["text"], state["is_saved"], state["set_aside"][0]["content"]) == (THEIRS, True, MINE)
    assert path.read_text() == THEIRS
    client.call("undo")
    assert client.text == MINE


@pytest.mark.parametrize("name", ["save", "load"])
def test_a_change_after_the_preview_stops_the_choice(client, path, name):
    client.call("type", text=MINE)
    preview = client.call("compare")
    path.write_text(THEIRS)
    assert "changed again" in client.refusal(name, fingerprint=preview["fingerprint"], replaces_theirs=True)
    assert path.read_text() == THEIRS


def test_a_change_while_the_draft_is_written_stops_the_save(client, path, monkeypatch):
    client.call("type", text=MINE)
    monkeypatch.setattr(model_file, "write_all", lambda *_: path.write_text(THEIRS))
    assert "changed again" in client.refusal("save", fingerprint=client.call("compare")["fingerprint"])
    assert [file.read_text() for file in path.parent.iterdir()] == [THEIRS]


def test_a_file_with_errors_is_kept_too(client, path):
    client.call("type", text=MINE)
    path.write_text("<<<<<<< HEAD\n")
    assert "error on line 1" in client.call("compare")["note"]
    assert client.save(replaces_theirs=True)["state"]["set_aside"][0]["content"] == "<<<<<<< HEAD\n"


def test_a_link_stays_a_link(path):
    (link := path.with_name("link.rules")).symlink_to(path)
    with editor(link) as client:
        client.call("type", text=MINE)
        client.save()
    assert (link.is_symlink(), path.read_text()) == (True, MINE)


def test_a_link_into_no_folder_is_refused_before_any_work(tmp_path):
    (link := tmp_path / "link.rules").symlink_to(tmp_path / "absent" / "new.rules")
    with pytest.raises(treegen.TreegenError, match=r"no folder .*absent"), editor(link, target="status"):
        pass


def test_a_removed_file_is_written_again(client, path):
    path.unlink()
    assert "removed" in client.call("compare")["note"]
    client.save()
    assert path.read_text() == POLICY


def test_text_with_errors_is_not_saved(client, path):
    fingerprint = client.call("compare")["fingerprint"]
    client.call("type", text=POLICY + "oops")
    assert "line 17" in client.refusal("save", fingerprint=fingerprint)
    assert path.read_text() == POLICY


def test_a_failed_write_keeps_the_work(client, path):
    client.call("type", text=MINE)
    path.chmod(0o444)
    assert "read-only" in client.refusal("save", fingerprint=client.call("compare")["fingerprint"])
    assert (client.text, client.state["is_saved"], path.read_text()) == (MINE, False, POLICY)
