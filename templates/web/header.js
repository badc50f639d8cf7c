// The header: the file, the model's score beside the saved one's, and undo, redo and save.

import { byId, h, hasUnappliedTyping, redraw } from "./dom.js";
import { openSaving } from "./saving.js";
import { act, on, session } from "./session.js";

function score({ name, now, saved, change, has_risen: hasRisen }) {
  const verdict = change && (hasRisen ? "▲" : "▼");
  return h(
    "div",
    { class: "score" },
    h("span", { class: "soft" }, name),
    h("b", {}, now, verdict && h("span", { class: change, role: "img", "aria-label": change }, verdict)),
    h("span", { class: "soft" }, `saved ${saved ?? "–"}`),
  );
}

function draw() {
  const { file, tables, is_saved: isSaved, undo, redo, scores, problems } = session.state;
  document.title = `${isSaved ? "" : "• "}${file} – treegen`;
  byId("file").textContent = file;
  byId("tables").textContent = byId("tables").title = tables;
  const concerns = [!isSaved && "Unsaved changes", session.state.has_file_changed && "File changed on disk"];
  const status = concerns.filter(Boolean).join(" · ");
  byId("status").textContent = status || "Saved";
  byId("status").className = status ? "badge unsaved" : "badge plain";
  for (const [id, step, verb] of [
    ["undo", undo, "Undo"],
    ["redo", redo, "Redo"],
  ]) {
    // Unlike `disabled`, this leaves the focus on the button.
    byId(id).setAttribute("aria-disabled", !step);
    byId(id).title = step ? `${verb}: ${step}` : `Nothing to ${verb.toLowerCase()}`;
  }
  document.body.toggleAttribute("data-broken", problems.length > 0);
  redraw(
    byId("scores"),
    scores.map(({ table, figures, notes }) =>
      h(
        "div",
        { class: "sample" },
        h("h2", {}, table),
        figures.map(score),
        h("span", { class: "score soft" }, notes.join(" ")),
      ),
    ),
  );
}

function onKey(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || !session.state) return;
  const key = event.key.toLowerCase();
  // A field with typing that is not yet applied keeps the browser's own undo.
  const isTyping = hasUnappliedTyping(event.target);
  if (key === "s") {
    event.preventDefault();
    openSaving();
  } else if (["z", "y"].includes(key) && !isTyping && !byId("saving").open) {
    event.preventDefault();
    act(key === "y" || event.shiftKey ? "redo" : "undo");
  }
}

export function startHeader() {
  byId("undo").addEventListener("click", () => act("undo"));
  byId("redo").addEventListener("click", () => act("redo"));
  byId("save").addEventListener("click", openSaving);
  document.addEventListener("keydown", onKey);
  on("state", draw);
}
