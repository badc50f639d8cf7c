// The dialog that shows who flips against the file on disk, and then saves.

import { button, byId, h, heading, redraw, table } from "./dom.js";
import { count, level, percent, plural } from "./figures.js";
import { complain, flush, Refusal, send, session, settled } from "./session.js";

export async function openSaving() {
  if (!session.state || byId("saving").open) return;
  const fault = byId("fault");
  // Leaving a field applies what was typed there, which the comparison must include.
  if (document.activeElement.matches("input")) byId("save").focus();
  flush();
  await settled();
  if (byId("fault") && byId("fault") !== fault) document.querySelector("[aria-errormessage]")?.focus();
  else await preview();
}

async function preview(remark = null) {
  const dialog = byId("saving");
  try {
    const reply = await send("compare");
    if (session.hasTyping)
      throw new Refusal("The text that you typed has not reached the server, so it would not be saved.");
    redraw(dialog, content(reply, remark));
    if (!dialog.open) dialog.showModal();
    // A key that is still down must not choose between two people's versions.
    byId(reply.is_foreign || remark ? "cancel-save" : "confirm-save").focus();
  } catch (refusal) {
    dialog.close();
    complain(refusal);
  }
}

function content(comparison, remark) {
  const { is_foreign: isForeign, fingerprint, revision, note, samples, lines } = comparison;
  const dialog = byId("saving");
  const choice = (id, label, name, fields, kind) => {
    const run = async () => {
      dialog.querySelectorAll("button").forEach((each) => (each.disabled = true));
      try {
        await send(name, { revision, fingerprint, ...fields });
        dialog.close();
      } catch (refusal) {
        await preview(`Nothing was changed. ${refusal.message}`);
      }
    };
    return button(id, label, run, { class: kind });
  };
  const choices = isForeign
    ? [
        choice("load-theirs", "Load theirs, set mine aside", "load"),
        choice("replace-theirs", "Save mine, set theirs aside", "save", { replaces_theirs: true }),
      ]
    : choice("confirm-save", "Save", "save", {}, "primary");
  const conflict =
    "The file has changed since you opened it, and is compared here as it is now. " +
    "The version that you set aside stays in the editor, to download or to open.";
  return [
    h("h2", { id: "saving-title" }, `Save ${session.state.file}`),
    remark && h("div", { class: "notice error", role: "alert" }, h("p", {}, remark)),
    isForeign && h("div", { class: "notice" }, h("p", {}, conflict)),
    note && h("p", {}, note),
    samples.map(flips),
    lines.length > 0 && changedLines(lines),
    h(
      "div",
      { class: "line choices" },
      button("cancel-save", "Cancel", () => dialog.close()),
      choices,
    ),
  ];
}

function flips({ table: name, total, flipped, moves, unlisted, columns, examples }) {
  const summary = flipped
    ? `${count(flipped)} of ${plural(total, "row")} ${flipped === 1 ? "flips" : "flip"} (${percent(flipped / total)})`
    : `none of ${plural(total, "row")} flips`;
  const hasLevel = moves.some((move) => move.level !== null);
  const figure = (text) => h("td", { class: "figure" }, text);
  const headings = [
    heading("On disk"),
    heading("Now"),
    heading("Rows", { class: "figure" }),
    hasLevel && heading(session.state.measure.name, { class: "figure" }),
  ];
  const rows = moves.map((move) =>
    h(
      "tr",
      {},
      h("td", {}, move.old),
      h("td", {}, move.new),
      figure(count(move.rows)),
      hasLevel && figure(level(move.level)),
    ),
  );
  const listed = examples.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h(
    "div",
    {},
    h("h3", {}, `${name}: ${summary}`),
    moves.length > 0 && table(headings, rows),
    unlisted > 0 && h("p", { class: "soft" }, `${plural(unlisted, "more row")} in rarer moves`),
    examples.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, examples.length < flipped ? `${examples.length} of the rows` : "The rows"),
        h(
          "div",
          { class: "wide", ...scrolling(`${name} rows that flip`) },
          table(
            columns.map((each) => heading(each)),
            listed,
          ),
        ),
      ),
  );
}

const scrolling = (label) => ({ tabindex: 0, role: "group", "aria-label": label });

function changedLines(lines) {
  const kinds = { "+": "added", "-": "removed", "@": "soft" };
  const spans = lines.map((line) => h("span", { class: kinds[line[0]] }, line));
  return h("div", {}, h("h3", {}, "Changes to the text"), h("pre", scrolling("Changes to the text"), spans));
}
