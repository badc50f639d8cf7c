// The tree: an ARIA tree of rows, in which the focused row is the chosen one.

import { byId, h, redraw } from "./dom.js";
import { bar, count, level, plural, swatch } from "./figures.js";
import { choose, on, rowOf, session } from "./session.js";

const UNFOLDED_ROWS = 60;
const DRAWN_ROWS = 400;
const DEEPEST_INDENT = 10;
const LONGEST_BESIDE = 10;

/** By key, whether a row is unfolded. A row is entered when it first has children. */
const unfolded = new Map();
let children = new Map();
let shown = [];
/** The range of `shown` that is in the page. */
let drawn = [0, 0];

const childrenOf = (row) => children.get(row.key) ?? [];
const idOf = (row) => `row-${row.key}`;

function readRows() {
  children = new Map();
  for (const row of session.state.rows) {
    if (!children.has(row.parent)) children.set(row.parent, []);
    row.position = children.get(row.parent).push(row);
    row.depth = row.parent === null ? 0 : rowOf(row.parent).depth + 1;
  }
  for (const key of unfolded.keys()) if (!children.has(key)) unfolded.delete(key);
  // New rows unfold breadth-first, while there is room.
  let room = UNFOLDED_ROWS;
  const waiting = [...children.get(null)];
  for (const row of waiting) {
    const below = childrenOf(row);
    if (!below.length) continue;
    if (!unfolded.has(row.key)) {
      const fits = below.length <= room || row.key === "" || row.key === session.chosen;
      unfolded.set(row.key, fits);
      if (fits) room -= below.length;
    }
    for (const child of below) waiting.push(child);
  }
}

function unfoldDownTo(key) {
  for (let above = rowOf(key).parent; above !== null; above = rowOf(above).parent) unfolded.set(above, true);
}

function draw(centre = session.chosen) {
  const visible = new Set([null]);
  shown = session.state.rows.filter((row) => {
    if (visible.has(row.parent) && unfolded.get(row.key)) visible.add(row.key);
    return visible.has(row.parent);
  });
  const middle = shown.findIndex((row) => row.key === centre);
  const first = Math.max(0, Math.min(middle - DRAWN_ROWS / 2, shown.length - DRAWN_ROWS));
  drawn = [first, Math.min(shown.length, first + DRAWN_ROWS)];
  const items = [
    more(shown[first - 1], first, "above"),
    shown.slice(...drawn).map(item),
    more(shown[drawn[1]], shown.length - drawn[1], "below"),
  ];
  redraw(byId("tree"), items, () => byId(idOf(rowOf(session.chosen))));
}

/** Stands for the rows of a very long tree that are not drawn, and leads to the nearest. */
const more = (next, number, where) =>
  next &&
  h("div", { class: "more", role: "treeitem", "data-key": next.key }, `${count(number)} more ${where}`);

function item(row) {
  const below = childrenOf(row);
  const isChosen = row.key === session.chosen;
  const isFolded = below.length > 0 && !unfolded.get(row.key);
  const properties = {
    id: idOf(row),
    role: "treeitem",
    "data-kind": row.kind,
    tabindex: isChosen ? 0 : -1,
    "data-key": row.key,
    "aria-selected": String(isChosen),
    "aria-expanded": below.length ? String(!isFolded) : null,
    "aria-level": row.depth + 1,
    "aria-posinset": row.position,
    "aria-setsize": children.get(row.parent).length,
    style: { "--depth": Math.min(row.depth, DEEPEST_INDENT) },
  };
  const isElse = /^else( |$)/.test(row.condition);
  const answer = row.answer !== null && h("span", { class: "answer" }, swatch(row.colour), row.answer);
  // A long answer goes under the condition, which it would otherwise squeeze.
  const isLong = row.answer?.length > LONGEST_BESIDE;
  const label = h(
    "span",
    { class: "label" },
    row.name &&
      h(
        "span",
        { class: "name", title: row.name },
        row.name.length > 12 ? `…${row.name.slice(-7)}` : row.name,
      ),
    " ",
    h(
      "span",
      { class: "condition" },
      isElse && h("span", { class: "soft" }, "else"),
      row.condition.slice(isElse ? 4 : 0),
    ),
    " ",
    row.badge && h("span", { class: "badge" }, row.badge),
    isFolded && row.rules && h("span", { class: "badge plain" }, plural(row.rules, "rule")),
    isLong && answer,
    row.reason && h("span", { class: "reason" }, row.reason),
  );
  const twisty = h("span", { class: below.length ? "twisty" : "", "aria-hidden": "true" });
  return h(
    "div",
    properties,
    h("span", { class: "lead" }, twisty, label, " ", !isLong && answer),
    cells(row),
  );
}

function cells({ training, holdout }) {
  if (!training) return null;
  const { measure, has_holdout: hasHoldout } = session.state;
  const cell = (text, meaning, kind = "") =>
    h(
      "span",
      { class: `figure ${kind}`, title: training.commonest },
      h("span", { class: "unseen" }, ` ${meaning} `),
      text,
    );
  return [
    cell(count(training?.rows ?? null), "rows"),
    measure.kind && cell(level(training?.level), measure.name),
    bar(training?.bar ?? []),
    hasHoldout && cell(count(holdout?.rows ?? null), "holdout rows", "held"),
    hasHoldout && measure.kind && cell(level(holdout?.level), `holdout ${measure.name}`, "held"),
  ];
}

function drawHead() {
  const { measure, has_holdout: hasHoldout, rows } = session.state;
  const cell = (text) => h("span", { class: "figure" }, text);
  const figures = (title, kind, ...rest) =>
    h("span", { class: kind }, h("b", {}, title), cell("rows"), measure.kind && cell(measure.kind), rest);
  redraw(byId("tree-head"), [
    h("span", { class: "lead" }, measure.legend),
    figures(
      "Training",
      "group",
      h(
        "span",
        { class: "scale", title: "The scale of the bars" },
        measure.full_bar && `0–${measure.full_bar}`,
      ),
    ),
    hasHoldout && figures("Holdout", "group held"),
  ]);
  const { training } = rowOf("");
  const widest = Math.max(count(training.rows).length, level(training.level).length + 1);
  byId("tree-area").style.setProperty("--figure", `${Math.max(6, widest) + 1}ch`);
  const bands = rows.filter((row) => row.kind === "band").length;
  byId("tree-size").textContent = [bands && plural(bands, "band"), plural(rowOf("").rules, "rule")]
    .filter(Boolean)
    .join(", ");
}

function setUnfolded(row, isUnfolded) {
  unfolded.set(row.key, isUnfolded);
  draw();
}

function go(row) {
  if (!row) return;
  if (row.key !== session.chosen) choose(row.key, "tree");
  byId(idOf(row)).focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const row = rowOf(session.chosen);
  const index = shown.indexOf(row);
  const below = childrenOf(row);
  const isOpen = below.length > 0 && unfolded.get(row.key);
  const keys = {
    ArrowDown: () => go(shown[index + 1]),
    ArrowUp: () => go(shown[index - 1]),
    PageDown: () => go(shown[index + 10] ?? shown.at(-1)),
    PageUp: () => go(shown[index - 10] ?? shown[0]),
    Home: () => go(shown[0]),
    End: () => go(shown.at(-1)),
    ArrowRight: () => (isOpen ? go(below[0]) : below.length && setUnfolded(row, true)),
    ArrowLeft: () => (isOpen ? setUnfolded(row, false) : go(rowOf(row.parent))),
    Enter: () => byId("node").querySelector("button:enabled, select, input")?.focus(),
  };
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
}

const rowAt = (event) => rowOf(event.target.closest("[data-key]")?.dataset.key);

function onClick(event) {
  const row = rowAt(event);
  if (!row) return;
  go(row);
  if (event.target.matches(".twisty")) setUnfolded(row, !unfolded.get(row.key));
}

function onChoice() {
  const row = rowOf(session.chosen);
  const element = byId(idOf(row));
  if (element) {
    const old = byId("tree").querySelector("[aria-selected=true]");
    for (const [each, isChosen] of [
      [old, false],
      [element, true],
    ]) {
      each?.setAttribute("aria-selected", isChosen);
      each?.setAttribute("tabindex", isChosen ? 0 : -1);
    }
  } else {
    unfoldDownTo(row.key);
    draw();
  }
  revealChosen();
}

function revealChosen() {
  // On a narrow screen the areas are stacked, and the page must not jump away from the one in use.
  const frame = byId("tree-scroll");
  const [outer, inner] = [frame, byId(idOf(rowOf(session.chosen)))].map((each) =>
    each.getBoundingClientRect(),
  );
  const top = outer.top + byId("tree-head").offsetHeight;
  frame.scrollTop += Math.min(inner.top - top, Math.max(0, inner.bottom - outer.bottom));
}

function setAll(isUnfolded) {
  for (const key of unfolded.keys()) unfolded.set(key, isUnfolded || rowOf(key).parent === null);
  unfoldDownTo(session.chosen);
  draw();
  revealChosen();
}

export function startTree() {
  byId("tree").addEventListener("keydown", onKey);
  // Leaving the text may redraw the tree between the press and the release, and the click is then lost.
  byId("tree").addEventListener("mousedown", (event) => go(rowAt(event)));
  byId("tree").addEventListener("click", onClick);
  byId("fold").addEventListener("click", () => setAll(false));
  byId("unfold").addEventListener("click", () => setAll(true));
  on("choice", onChoice);
  on("state", () => {
    readRows();
    unfoldDownTo(session.chosen);
    drawHead();
    draw();
    revealChosen();
  });
}
