// The whole model's cut-off, and how many rows get each answer.

import { byId, h, heading, labelled, redraw, setting, table } from "./dom.js";
import { count, level, percent, swatch } from "./figures.js";
import { act, on, session } from "./session.js";

function draw() {
  const { cutoffs, answers, problems } = session.state;
  byId("whole").hidden = !cutoffs && !answers.length;
  byId("whole-title").textContent = cutoffs ? "Cut-off and answers" : "Answers";
  redraw(byId("whole-content"), [
    cutoffs && control(cutoffs, problems.length > 0),
    answers.length > 0 && volumes(answers),
  ]);
}

function control({ text, positive, answers }, disabled) {
  const set = (typed) => act("cutoffs", { cutoffs: typed }, "cutoff");
  const meaning =
    answers.length === 2
      ? `Above this chance of ${positive}, the answer is ${answers[1]}.`
      : `The chances of ${positive} that divide ${answers.join(", ")}.`;
  const width = { width: `${Math.max(8, text.length + 3)}ch` };
  return labelled(
    "Cut-off",
    setting("cutoff", text, set, { style: width, disabled }),
    h("span", { class: "soft" }, meaning),
  );
}

function volumes(answers) {
  const { measure, has_holdout: hasHoldout } = session.state;
  const hasRate = measure.kind === "rate";
  const cell = (text) => h("td", { class: "figure" }, text);
  const cells = (volume) => [
    cell(count(volume?.rows ?? 0)),
    cell(percent(volume?.share ?? 0)),
    hasRate && cell(level(volume?.level)),
  ];
  const headings = (title) =>
    [title, "Share", hasRate && "Rate"].map((text) => text && heading(text, { class: "figure" }));
  const rows = answers.map(({ answer, colour, training, holdout }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, swatch(colour), answer),
      cells(training),
      hasHoldout && cells(holdout),
    ),
  );
  return table([heading("Answer"), headings("Rows"), hasHoldout && headings("Holdout")], rows);
}

export function startCutoff() {
  // Where the text lies under the tree, the room goes to the tree.
  byId("whole").open = matchMedia("(min-width: 1400px)").matches;
  on("state", draw);
}
