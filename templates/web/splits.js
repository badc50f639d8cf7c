// The ranked splits of a node, and the field for any other condition.

import { button, field, form, h, heading, table } from "./dom.js";
import { bar, brief, count, level } from "./figures.js";

const FIRST_SHOWN = 8;
const SIDES_SHOWN = 3;
let showsAll = false;

export function splitList({ row, ranking, division, run }) {
  const { splits, note, criterion } = ranking;
  const best = Math.max(...splits.map((split) => split.gain ?? 0));
  // The same decimals throughout, three significant ones for the best.
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(best)));
  const gain = (value) => (decimals > 0 && decimals < 8 ? value.toFixed(decimals) : brief(value, 3));
  const replaces = row.kind === "rule" ? null : "Replaces what is below this node";
  const item = (split, index) => {
    const take = () => run("split", { test: split.test }, "ranked");
    const sides = split.sides
      .slice(0, SIDES_SHOWN)
      .map((side) =>
        h(
          "div",
          { title: side.commonest },
          count(side.rows),
          side.commonest ? bar(side.bar) : ` · ${level(side.level)}`,
        ),
      );
    const isPlotted = division.test === split.test;
    return h(
      "tr",
      { class: isPlotted ? "plotted" : null },
      h(
        "th",
        { scope: "row" },
        button(`plot-${index}`, split.label, () => division.tryOut(split), {
          class: "link",
          title: "Plot this split",
        }),
      ),
      h(
        "td",
        { class: "figure" },
        gain(split.gain ?? 0),
        bar([["var(--accent)", best > 0 ? split.gain / best : 0]]),
      ),
      h(
        "td",
        { class: "figure sides" },
        sides,
        split.sides.length > SIDES_SHOWN && `${split.sides.length - SIDES_SHOWN} more`,
      ),
      h(
        "td",
        { class: "figure" },
        button(`take-${index}`, "Take", take, { title: replaces, "aria-label": `Take ${split.label}` }),
      ),
    );
  };
  const headings = [
    heading("Best split of each column"),
    heading("Gain", { class: "figure", title: `By ${criterion}, for each row` }),
    heading("Sides", { class: "figure" }),
    heading(h("span", { class: "unseen" }, "Action")),
  ];
  const toggle = () => {
    showsAll = !showsAll;
    division.redraw();
  };
  return h(
    "div",
    { class: "part" },
    h("h3", {}, "Ranked splits"),
    note && h("p", { class: "soft" }, note),
    splits.length > 0 &&
      table(headings, splits.slice(0, showsAll ? undefined : FIRST_SHOWN).map(item), { id: "ranked" }),
    splits.length > FIRST_SHOWN &&
      button("all-splits", showsAll ? "Show fewer" : `Show all ${splits.length}`, toggle, { class: "quiet" }),
    form(
      "splitting",
      (test) => run("split", { test }, "test"),
      field("test", "", {
        class: "code wide",
        placeholder: "Any condition, as in the rule text",
        "aria-label": "Condition to split on",
      }),
      h("button", { id: "split", title: replaces }, "Split"),
    ),
  );
}
