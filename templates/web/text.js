// The rule text: sending what is typed, listing the findings, and keeping in step with the tree.

import { button, byId, download, h, redraw } from "./dom.js";
import { plural } from "./figures.js";
import { act, ask, choose, complain, inTurn, on, rowOf, sendNow, session } from "./session.js";
import { TextView } from "./text_view.js";

const PAUSE = 450;
const INDENT = "    ";
const MOST_FINDINGS = 200;
// The tab's storage carries typing over a reload that comes before the pause is over.
const DRAFT = `draft of ${location.pathname}`;

let view, timer;
/** The server's text on which the typing in the box builds. */
let base = null;
/** Whether another tab changed the rules while this one had typing to send. */
let isInConflict = false;

const hasTyping = () => base !== null && view.box.value !== base;

function keepDraft() {
  session.hasTyping = hasTyping();
  try {
    if (hasTyping()) sessionStorage.setItem(DRAFT, JSON.stringify({ base, text: view.box.value }));
    else sessionStorage.removeItem(DRAFT);
  } catch {
    // The storage is full or switched off, and the text reaches the server after the pause all the same.
  }
}

function restoreDraft() {
  try {
    const draft = JSON.parse(sessionStorage.getItem(DRAFT));
    if (draft) [base, view.box.value] = [draft.base, draft.text];
  } catch {
    // The storage is switched off.
  }
}

let sent = null;

function sendTyping() {
  clearTimeout(timer);
  if (!hasTyping() || isInConflict) return;
  inTurn(async () => {
    if (!hasTyping() || isInConflict) return;
    sent = view.box.value;
    await sendNow("type", { text: sent });
  }).catch((refusal) => refusal.isStale || complain(refusal));
}

function onTyping(event) {
  view.lit = null;
  view.read();
  keepDraft();
  clearTimeout(timer);
  if (!event.isComposing) timer = setTimeout(sendTyping, PAUSE);
}

function showText(text) {
  const { value: old, scrollTop, scrollLeft } = view.box;
  // The caret goes to the end of what changed.
  let same = 0;
  while (same < Math.min(old.length, text.length) && old.at(-1 - same) === text.at(-1 - same)) same += 1;
  view.box.value = text;
  view.box.setSelectionRange(text.length - same, text.length - same);
  view.box.scrollTo(scrollLeft, scrollTop);
}

function onState(cause) {
  const { text, measure } = session.state;
  byId("recount").hidden = !measure.kind;
  const isOwn = text === view.box.value || (cause === "type" && text === sent);
  isInConflict = hasTyping() && !isOwn && text !== base;
  if (!isOwn && !hasTyping()) showText(text);
  if (!isInConflict) base = text;
  if (hasTyping()) timer = setTimeout(sendTyping, PAUSE);
  keepDraft();
  view.read();
  if (cause === "type") followCaret();
  light(cause !== "type");
  showFindings();
}

function settleConflict(keepsTyping) {
  if (!keepsTyping) showText(session.state.text);
  base = session.state.text;
  onState("conflict");
  sendTyping();
  view.box.focus();
}

const isInStep = () => !session.state.problems.length && view.box.value === session.state.text;

function light(reveals) {
  view.lit = isInStep() ? rowOf(session.chosen).lines : null;
  if (view.lit && reveals) view.reveal(view.lit);
  if (session.chosen === "" && session.state.rows.length > 1) view.lit = null;
  view.draw();
}

/** Choose the innermost node whose lines hold the caret. */
function followCaret() {
  if (document.activeElement !== view.box || !isInStep()) return;
  const line = view.caretLine;
  const row = session.state.rows.findLast(({ lines }) => lines && lines[0] <= line && line <= lines[1]);
  if (row) choose(row.key, "text");
}

async function showFindings() {
  if (isInConflict) return listConflict();
  const { problems } = session.state;
  if (problems.length) return list(problems, `${plural(problems.length, "error")}: the tree waits`);
  list([], "Checking…");
  // Each check starts a process, which quick changes would only stop again.
  const { state } = session;
  await new Promise((resolve) => setTimeout(resolve, PAUSE));
  if (state !== session.state) return;
  try {
    const reply = await ask("findings", {}, { inBackground: true });
    if (!reply?.findings || isInConflict) return;
    list(reply.findings, reply.findings.length ? plural(reply.findings.length, "finding") : "No findings");
  } catch (refusal) {
    list([], "Not checked");
    complain(refusal);
  }
}

function list(findings, status) {
  byId("check-status").textContent = status;
  view.findings = findings;
  view.draw();
  const items = findings.slice(0, MOST_FINDINGS).map((found, index) => {
    const label = [
      h("b", {}, found.line ? `Line ${found.line}` : "Error"),
      h("span", { class: "unseen" }, ` ${found.severity}:`),
      ` ${found.message}`,
      found.fix && h("span", { class: "soft" }, `Fix: ${found.fix}`),
    ];
    return h(
      "li",
      { class: found.severity },
      button(`finding-${index}`, label, () => jumpTo(found)),
    );
  });
  redraw(byId("findings"), items, () => view.box);
}

function listConflict() {
  byId("check-status").textContent = "Not sent";
  const choices = [
    button("keep-typing", "Use my text", () => settleConflict(true)),
    button("drop-typing", "Show the other text", () => settleConflict(false)),
  ];
  const message =
    "The rules changed elsewhere while you typed. If you use your text, Undo brings back the other.";
  redraw(byId("findings"), h("li", { class: "error conflict" }, h("p", { role: "alert" }, message), choices));
}

function jumpTo(found) {
  view.box.focus();
  if (!found.line) return;
  view.box.setSelectionRange(
    view.offset(found.line, found.column),
    view.offset(found.end_line, found.end_column),
  );
  view.reveal([found.line, found.line]);
  followCaret();
}

/** Enter keeps the indentation, and Ctrl-] and Ctrl-[ change it. Tab is left to move the focus. */
function onKey(event) {
  const { box } = view;
  if (event.isComposing) return;
  const start = box.value.slice(0, box.selectionStart).lastIndexOf("\n") + 1;
  if (event.key === "Enter") {
    const line = box.value.slice(start, box.selectionStart);
    const indent = line.match(/^[ \t]*/)[0] + (line.endsWith(":") ? INDENT : "");
    // Unlike `setRangeText`, this scrolls to the caret.
    document.execCommand("insertText", false, `\n${indent}`);
  } else if ((event.ctrlKey || event.metaKey) && ["[", "]"].includes(event.key)) {
    const end = `${box.value}\n`.indexOf("\n", Math.max(box.selectionStart, box.selectionEnd - 1));
    const block = box.value.slice(start, end);
    const moved = event.key === "]" ? block.replace(/^(?=.)/gm, INDENT) : block.replace(/^ {1,4}/gm, "");
    box.setRangeText(moved, start, end, "select");
    onTyping(event);
  } else {
    return;
  }
  event.preventDefault();
}

export function startText() {
  view = new TextView();
  restoreDraft();
  const { box } = view;
  box.addEventListener("input", onTyping);
  box.addEventListener("compositionend", onTyping);
  box.addEventListener("keydown", onKey);
  box.addEventListener("blur", sendTyping);
  box.addEventListener("click", followCaret);
  box.addEventListener("keyup", (event) => /^(Arrow|Page|Home|End)/.test(event.key) && followCaret());
  byId("download").addEventListener("click", () =>
    download(`${session.state.file.replace(/\.[^.]*$/, "")}.mine.rules`, box.value),
  );
  byId("recount").addEventListener("click", () => act("recount"));
  on("request", sendTyping);
  on("state", onState);
  on("choice", (origin) => light(origin !== "text"));
}
