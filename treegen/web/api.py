"""The requests that the page makes, and their replies."""

import threading
import traceback
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from treegen.errors import TreegenError, TreegenWarning
from treegen.rules.diagnostics import RuleError
from treegen.web.actions import ACTIONS, Action
from treegen.web.comparison import comparison
from treegen.web.details import node_details, ranked_splits
from treegen.web.division import Division
from treegen.web.fields import Fields
from treegen.web.findings import Checker
from treegen.web.measures import Json, Measure
from treegen.web.session import Session, SetAside
from treegen.web.spelling import editor_spelling
from treegen.web.state import session_state


class Reply(NamedTuple):
    status: int
    fields: Json


class _StaleError(TreegenError):
    """A request about rules that have changed since the page saw them."""


class Api:
    """Answers requests about one session, one at a time."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._checker = Checker()
        self._lock = threading.Lock()
        self._warned = set(session.warnings)

    def close(self) -> None:
        self._checker.want(None)

    def answer(self, name: str, given: Mapping[str, Any]) -> Reply:
        """Run a request. If it fails, the session stays as it was."""
        try:
            if name == "findings":
                # Outside the lock, which every click needs.
                return Reply(
                    200, {"findings": self._checker.findings(self._session.history.current.usable_text)}
                )
            with self._lock, editor_spelling():
                return self._answer_with_warnings(name, Fields(given))
        except (TreegenError, OSError, MemoryError) as error:
            return Reply(422, {"error": _described(error)})
        except Exception as error:
            traceback.print_exc()
            message = f"treegen failed with {type(error).__name__}, and the terminal has the details."
            return Reply(500, {"error": f"{message} Your work is as it was."})

    def _answer_with_warnings(self, name: str, fields: Fields) -> Reply:
        with warnings.catch_warnings(record=True, action="always", category=TreegenWarning) as caught:
            try:
                reply = self._run(name, fields)
            except _StaleError as error:
                return Reply(409, {"error": str(error), "state": session_state(self._session)})
        messages = dict.fromkeys(str(each.message) for each in caught if each.category is TreegenWarning)
        # A warning about the table would come again with every click.
        new = [message for message in messages if message not in self._warned]
        if name not in ACTIONS:
            self._warned.update(new)
        return Reply(200, reply | {"warnings": new})

    def _run(self, name: str, fields: Fields) -> Json:
        session = self._session
        if name == "state":
            return {"state": session_state(session), "first_warnings": session.warnings}
        if fields.required("revision", int) != session.history.revision:
            raise _StaleError(
                "The rules had just changed, so nothing was done. They are now up to date here."
            )
        bench, program = session.bench, session.program
        match name:
            case "node":
                return node_details(bench, program, fields.text("node"), session.held)
            case "splits":
                return ranked_splits(bench, program, fields.text("node"))
            case "division":
                return Division(bench, program, fields).as_json(Measure(bench, program))
            case "compare":
                return comparison(session)
        with session.history.all_or_nothing():
            reply = self._act(ACTIONS[name], fields) if name in ACTIONS else self._manage(name, fields)
            return reply | {"state": session_state(session)}

    def _act(self, action: Action, fields: Fields) -> Json:
        session, node = self._session, fields.optional("node", str)
        label = action.label if node is None else f"{action.label} at {node or 'the root'}"
        revision = session.history.revision
        program, held = action.run(session.bench, session.program_to_change(), session.held, fields)
        session.change(program, held, label, node)
        return {"done": f"{label}: {'done' if session.history.revision > revision else 'nothing changed'}"}

    def _manage(self, name: str, fields: Fields) -> Json:
        """Run a request about the text, the history or the file."""
        session, history = self._session, self._session.history
        match name:
            case "type":
                session.type(fields.text("text"))
            case "undo" | "redo":
                step = history.to_undo if name == "undo" else history.to_redo
                if step is not None:
                    (history.undo if name == "undo" else history.redo)()
                    return {"done": f"{name.capitalize()}: {step.label}", "node": step.node}
            case "save":
                session.save(fields.text("fingerprint"), bool(fields.optional("replaces_theirs", bool)))
            case "load":
                session.load(fields.text("fingerprint"))
            case "reopen":
                session.type(self._set_aside(fields).text, "Open a version that was set aside")
            case "dismiss":
                session.set_aside.pop(fields.required("version", int), None)
            case _:
                raise TreegenError("the editor knows no such request")
        return {}

    def _set_aside(self, fields: Fields) -> SetAside:
        kept = self._session.set_aside.get(fields.required("version", int))
        if kept is None:
            raise TreegenError("that version has been discarded")
        return kept


def _described(error: Exception) -> str:
    if isinstance(error, RuleError):
        # The page shows this at the control whose text it is about, so the place would add nothing.
        return "\n".join("; ".join(filter(None, [found.message, found.fix])) for found in error.diagnostics)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror or error}"
    return "out of memory" if isinstance(error, MemoryError) else str(error)
