// The chosen node: loading what the server knows of it, and laying out its controls.

import { answerControls, bandControls } from "./answers.js";
import { Division } from "./division.js";
import { afterClick, button, byId, field, form, h, redraw, setting } from "./dom.js";
import { level, plural } from "./figures.js";
import { act, ask, complain, countWaiting, on, rowOf, session } from "./session.js";
import { splitList } from "./splits.js";

/** What the controls were drawn from: the revision, the row, and the server's replies about it. */
let view = null;
let loading = Promise.resolve();
let isWanted = false;
/** The request that brought the current state. */
let cause = null;
let size = "4";

/** Load and draw the chosen node. Choices that come while one loads are passed over, but for the last. */
function show() {
  if (isWanted) return;
  isWanted = true;
  countWaiting(1);
  loading = loading
    .then(() => {
      isWanted = false;
      return load();
    })
    .catch(complain)
    .finally(() => countWaiting(-1));
}

async function load() {
  const row = rowOf(session.chosen);
  const next = { revision: session.state.revision, row, details: null, ranking: null };
  const isScorecard = "characteristic" in row;
  const place = isScorecard ? { characteristic: row.characteristic } : { node: row.key };
  if (row.kind === "guard") {
    view = next;
    return draw();
  }
  if (!isScorecard) {
    [next.details, next.ranking] = await Promise.all([
      ask("node", place),
      keptRanking(next) ?? ask("splits", place),
    ]);
    if (!next.details || !next.ranking) return;
  }
  next.run = (name, fields = {}, at = null) => {
    next.action = name;
    return act(name, { revision: next.revision, ...place, ...fields }, at);
  };
  next.division = new Division(next, place, { loaded: () => loading, current: () => view.division, draw });
  await next.division.start(view?.row.key === row.key ? view.division : null);
  await afterClick();
  if (isWanted || next.revision !== session.state.revision) return;
  const isOther = view?.row.key !== row.key;
  view = next;
  draw();
  if (isOther) byId("node-scroll").scrollTop = 0;
}

/** Moving a node's own cut leaves its rows as they were, and ranking them again is the slowest step. */
function keptRanking({ revision, row }) {
  const isMoved = cause === "divide" && view?.action === "divide" && view.revision + 1 === revision;
  return isMoved && view.row.key === row.key ? view.ranking : null;
}

function draw() {
  const { row, division } = view;
  const isBroken = session.state.problems.length > 0;
  drawTitle(row);
  byId("node").disabled = isBroken;
  const waiting = "The rule text has errors. These are the last rules without any: fix the text, or undo.";
  // If the pressed button is gone, the focus must not fall on Prune, where a second Enter would act.
  const harmless = () => byId("column") ?? byId("node").querySelector("[role=slider], select, input, button");
  redraw(byId("node"), [isBroken && h("p", { class: "notice" }, waiting), controls()], harmless);
  // With its controls disabled, the area itself takes the keys that scroll it.
  byId("node-scroll").tabIndex = isBroken ? 0 : -1;
  division?.fit();
}

function controls() {
  const { row, details, division, run } = view;
  if (row.kind === "guard") {
    return h(
      "p",
      { class: "part soft" },
      "Rows that fail this line get no answer. Change it in the rule text.",
    );
  }
  if (!details) return [bandControls(row, run), division.element()];
  return [
    nodeControls(),
    details.answer && answerControls(details.answer, run),
    division.element(),
    splitList(view),
  ];
}

function drawTitle(row) {
  const { measure } = session.state;
  const titles = { characteristic: "Characteristic", band: "Band", guard: "Require" };
  const title = row.key === "" ? "Root" : (titles[row.kind] ?? `Node ${row.name}`);
  byId("node-title").textContent = title.length > 30 ? `Node …${title.slice(-20)}` : title;
  const words = (figures) => {
    const rate =
      measure.kind === "mean" ? `mean ${level(figures.level)}` : `${level(figures.level)} ${figures.label}`;
    return plural(figures.rows, "row") + (figures.level === null ? "" : `, ${rate}`);
  };
  const parts = [row.number && `rule ${row.number}`, row.training ? words(row.training) : row.column];
  byId("node-figures").textContent = parts.filter(Boolean).join(" · ");
}

function nodeControls() {
  const { row, details, run } = view;
  const path = [];
  for (let step = row; step && step.parent !== null; step = rowOf(step.parent)) path.unshift(step.condition);
  const above = path.slice(0, details.condition === null ? undefined : -1);
  const grow = (typed) => run("grow", { size: (size = typed) }, "size");
  const retype = (test) => run("retype", { test }, "condition");
  return h(
    "div",
    { class: "part" },
    above.length > 0 &&
      h("p", { class: "soft" }, (above.length > 6 ? ["…", ...above.slice(-6)] : above).join("  ›  ")),
    details.condition !== null &&
      h(
        "label",
        { class: "line" },
        h("span", { class: "tag" }, "Condition"),
        setting("condition", details.condition, retype, { class: "code wide" }),
      ),
    form(
      "growing",
      grow,
      button("prune", "Prune", () => run("prune", {}, "prune"), {
        disabled: row.kind === "rule",
        title: "Make one rule of this node",
      }),
      session.state.measure.kind && [
        h("button", { id: "grow", title: "Learn a tree here, in place of what is below" }, "Grow"),
        h("label", { for: "size" }, "up to"),
        field("size", size, {
          class: "short",
          inputmode: "numeric",
          placeholder: "auto",
          "aria-label": "Grow up to so many rules",
        }),
        "rules",
      ],
    ),
  );
}

export function startNode() {
  on("state", (request) => {
    cause = request;
    show();
  });
  on("choice", show);
}
