// Numbers as the page shows them.

import { h, heading } from "./dom.js";
import { session } from "./session.js";

export const NONE = "–";

export const count = (number) =>
  number === null ? NONE : number.toLocaleString("en", { maximumFractionDigits: 1 });

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A share, which is never 0% or 100% unless it is exactly that. */
export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share < 1 && share >= 0.9995) return ">99.9%";
  return `${(share * 100).toFixed(share === 1 ? 0 : 1)}%`;
}

export function brief(number, digits = 4) {
  const size = Math.abs(number);
  if (size && (size < 1e-4 || size >= 1e12)) return number.toExponential(2);
  if (size >= 1e6)
    return number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: digits });
  return number.toLocaleString(
    "en",
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

/** The rate of some rows or, in a regression, their mean. */
export function level(value) {
  if (value === null || value === undefined) return NONE;
  const { kind, decimals } = session.state.measure;
  if (kind !== "mean") return percent(value);
  return decimals === null
    ? brief(value)
    : value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

/** A bar of coloured parts, whose lengths are shares of the whole. */
export const bar = (parts) =>
  h(
    "span",
    { class: "bar", "aria-hidden": "true" },
    parts.map(([colour, share]) => h("i", { style: { width: `${share * 100}%`, background: colour } })),
  );

export const swatch = (colour) => colour && h("i", { class: "swatch", style: { background: colour } });

/** The headings of `figureCells`. */
export function figureHeadings() {
  const { measure, has_holdout: hasHoldout } = session.state;
  const name = measure.kind && measure.kind[0].toUpperCase() + measure.kind.slice(1);
  const titles = ["Rows", name, hasHoldout && "Holdout", hasHoldout && name];
  return titles.map((title) => title && heading(title, { class: "figure" }));
}

/** The cells of a table's row for some training and holdout rows. */
export function figureCells({ training, holdout }) {
  const { measure, has_holdout: hasHoldout } = session.state;
  const cell = (kind, ...content) => h("td", { class: `figure ${kind}` }, content);
  return [
    cell("", count(training.rows)),
    measure.kind && cell("", level(training.level), bar(training.bar)),
    hasHoldout && [cell("soft", count(holdout.rows)), measure.kind && cell("soft", level(holdout.level))],
  ];
}
