// What the rules answer: one rule's answer and reason, or a band's points.

import { button, h, labelled, select, setting } from "./dom.js";
import { rowOf } from "./session.js";

const reasonField = (reason, oncommit) =>
  labelled(
    "Reason",
    setting("reason", reason ?? "", oncommit, { class: "wide", placeholder: "Why, in words" }),
  );

export function answerControls(
  { outputs, reason, follows_counts: follows, can_follow_counts: canFollow },
  run,
) {
  const origin = follows
    ? h("span", { class: "soft" }, "follows the counts")
    : canFollow &&
      button("follow", "Follow the counts", () => run("follow", {}, "follow"), { class: "quiet" });
  const lines = outputs.map(({ name, value, text, choices }, index) => {
    const id = `answer-${index}`;
    const set = (typed) => run("answer", { output: name, value: typed }, id);
    let control = setting(id, value ?? "", set, { placeholder: value === null ? text : null });
    if (choices.length) {
      control = select(
        id,
        choices.map((choice) => [choice, choice]),
        value,
        set,
      );
      if (value === null) {
        control.prepend(h("option", { disabled: true }, text));
        control.selectedIndex = 0;
      }
    }
    return labelled(outputs.length > 1 ? name : "Answer", control, index === outputs.length - 1 && origin);
  });
  return h(
    "div",
    { class: "part" },
    lines,
    reasonField(reason, (typed) => run("reason", { reason: typed }, "reason")),
  );
}

export function bandControls(row, run) {
  const { band } = row;
  const whole = row.kind === "band" ? rowOf(row.parent) : row;
  const note = whole.points_follow
    ? "The points are fitted again when a band moves."
    : "The points stay when a band moves.";
  return h(
    "div",
    { class: "part" },
    row.kind === "band" && [
      h("p", { class: "soft" }, `${row.column}  ›  ${row.condition}`),
      labelled(
        "Points",
        setting("points", row.points, (points) => run("points", { band, points }, "points"), {
          class: "number",
        }),
      ),
      reasonField(row.reason, (reason) => run("band-reason", { band, reason }, "reason")),
    ],
    h(
      "div",
      { class: "line" },
      whole.can_fit_points &&
        button("fit-points", "Fit all points", () => run("fit-points", {}, "fit-points")),
      h("span", { class: "soft" }, note),
    ),
  );
}
