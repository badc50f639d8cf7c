// A column's categories with their rates, each with the choice of its side.

import { button, h, heading, select, table } from "./dom.js";
import { count, figureCells, figureHeadings } from "./figures.js";

const MOST_BUTTONS = 4;

export const sideName = (data, side) => String(data.first_side + side);

/** The choice of where `what` goes. `move` gets a side, or null for a new one. */
export function sideChoice(id, what, data, chosen, move) {
  const { sides } = data;
  const label = `Side of ${what}`;
  if (sides.length > MOST_BUTTONS) {
    const options = [...sides.map((_, side) => [side, sideName(data, side)]), ["new", "New"]];
    return select(id, options, chosen, (side) => move(side === "new" ? null : Number(side)), {
      "aria-label": label,
    });
  }
  const buttons = sides.map((_, side) =>
    button(`${id}-${side}`, sideName(data, side), () => side !== chosen && move(side), {
      "aria-pressed": String(side === chosen),
    }),
  );
  const fresh = button(`${id}-new`, "+", () => move(null), {
    "aria-label": "A new side",
    title: "A side of its own",
  });
  return h("span", { id, class: "joined choice", role: "group", "aria-label": label }, buttons, fresh);
}

/** An id that stays with a category, so that the focus does. */
const idOf = (value) =>
  `category-${[...value].map((character) => character.codePointAt(0).toString(36)).join("_")}`;

export function categoryTable(data, edit) {
  const row = (label, figures, choice, kind) =>
    h(
      "tr",
      {},
      h("th", { scope: "row", class: kind }, label),
      figureCells(figures),
      h("td", { class: "figure" }, choice),
    );
  const rows = data.bins.map((bin) => {
    const label = bin.low === bin.high ? bin.low : `${bin.low} to ${bin.high}`;
    const move = (side) => edit({ kind: "category", value: bin.low, side }, "categories");
    const choice = bin.is_movable
      ? sideChoice(idOf(label), label, data, bin.side, move)
      : bin.low === bin.high && sideName(data, bin.side);
    return row(label === "" ? '""' : label, bin, choice);
  });
  const moveMissing = (side) => edit({ kind: "missing", side }, "categories");
  const { others, missing, unseen } = data;
  const rest = [
    others && row(`${count(others.count)} others`, others, null, "soft"),
    row("missing", missing, sideChoice("missing", "missing values", data, missing.side, moveMissing), "soft"),
  ];
  const headings = [heading("Category"), figureHeadings(), heading("Side", { class: "figure" })];
  return [
    h("div", { id: "categories", class: "scrolling" }, table(headings, [rows, rest])),
    unseen !== null &&
      data.sides.length > 1 &&
      h("p", { class: "soft small" }, `Any new category goes to side ${sideName(data, unseen)}.`),
  ];
}
