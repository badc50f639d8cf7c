// How one column divides the chosen rows. An edit of the node's own split applies at once. Any other split is
// on trial: the page keeps its edits, and the server counts them, until it is taken.

import { categoryTable, sideChoice, sideName } from "./categories.js";
import {
  afterClick,
  button,
  byId,
  clearFault,
  field,
  form,
  h,
  heading,
  redraw,
  select,
  setting,
  table,
} from "./dom.js";
import { brief, figureCells, figureHeadings, plural } from "./figures.js";
import { Plot } from "./plot.js";
import { ask, complain, countWaiting, Refusal, rowOf, session } from "./session.js";

let edits = Promise.resolve();

/** Run a task after the earlier ones, since each edit builds on the last. */
function inOrder(task) {
  countWaiting(1);
  edits = edits
    .then(task)
    .catch(reportError)
    .finally(() => countWaiting(-1));
}

export class Division {
  column = null;
  /** The ranked split that a trial started from. */
  test = null;
  trial = [];
  containing = "";
  /** The server's reply, or else why there is none. */
  data = null;
  fault = null;

  /** `panel` tells when the node has `loaded` again, which division is then `current`, and how to `draw`. */
  constructor(view, place, panel) {
    Object.assign(this, { view, place, panel });
  }

  /** Plot the node's own split, or else its best. A trial that came `before` a mere save goes on. */
  async start(before) {
    const { row, details, ranking, revision } = this.view;
    const own = details ? details.column : row.column;
    if (before?.view.revision === revision) {
      Object.assign(this, { column: before.column, test: before.test, trial: before.trial });
    } else if (own) {
      this.column = own;
    } else {
      this.column = ranking.splits[0]?.column ?? details.columns[0] ?? null;
      this.test = ranking.splits[0]?.test ?? null;
    }
    if (before?.column === this.column) this.containing = before.containing;
    await this.load();
  }

  request(...further) {
    const { column, test, containing } = this;
    return {
      revision: this.view.revision,
      ...this.place,
      column,
      test,
      containing,
      edits: [...this.trial, ...further],
    };
  }

  async load() {
    [this.data, this.fault] = [null, null];
    try {
      if (this.column !== null) this.data = await ask("division", this.request());
    } catch (refusal) {
      if (!(refusal instanceof Refusal)) throw refusal;
      this.fault = refusal.message;
    }
  }

  redraw() {
    if (this.panel.current() === this) this.panel.draw();
  }

  show(change) {
    inOrder(async () => {
      Object.assign(this, change);
      await this.load();
      this.redraw();
      byId("division")?.scrollIntoView({ block: "nearest" });
    });
  }

  tryOut({ column, test }) {
    this.show({ column, test, trial: [], containing: "" });
  }

  chooseColumn(column) {
    const { details, ranking } = this.view;
    const ranked = column === details.column ? null : ranking.splits.find((split) => split.column === column);
    this.tryOut({ column, test: ranked?.test ?? null });
  }

  /** Make an edit, and show any refusal at the control with the id `at`. */
  edit(edit, at) {
    inOrder(() => this.make(edit, at));
  }

  async make(edit, at) {
    if (this.data.is_applied) {
      await this.view.run("divide", { ...this.request(edit), is_applied: true }, at);
      await this.panel.loaded();
    } else {
      clearFault();
      try {
        const data = await ask("division", this.request(edit));
        if (!data) return;
        [this.data, this.trial] = [data, [...this.trial, edit]];
        await afterClick();
        return this.redraw();
      } catch (refusal) {
        complain(refusal, at);
      }
    }
    // If nothing came of it, a dragged threshold goes back.
    if (this.panel.current() === this) this.showFigures(this.data);
  }

  /** Move a threshold by some bins. Keys that come faster than the server answers are added up. */
  step(edge, by) {
    if (this.waitingStep?.edge === edge) {
      this.waitingStep.by += by;
      return;
    }
    const step = (this.waitingStep = { kind: "step", edge, by });
    inOrder(() => {
      this.waitingStep = null;
      // The step before this one may have made a new revision, in which the threshold is still the same one.
      const now = this.panel.current();
      const isSame = now?.view.row.key === this.view.row.key && now.column === this.column;
      return isSame && now.data?.edges.length === this.data.edges.length ? now.make(step, "plot") : null;
    });
  }

  /** Show what a threshold that is being dragged would give. Only one such question is open at a time. */
  async preview(edit) {
    const isAsking = Boolean(this.dragged);
    this.dragged = edit;
    for (let asked = null; !isAsking && this.dragged && asked !== this.dragged;) {
      asked = this.dragged;
      // There may be no room at this position, and the next one is then tried.
      const data = await ask("division", this.request(asked)).catch(() => null);
      if (data && this.dragged) this.showFigures(data);
    }
    if (!isAsking) this.dragged = null;
  }

  showFigures(data) {
    this.plot?.show(data);
    if (byId("sides")) redraw(byId("sides"), sideTable(data));
  }

  take() {
    inOrder(() => this.view.run("divide", this.request(), "take"));
  }

  fit() {
    this.plot?.draw();
  }

  element() {
    const { data, view } = this;
    if (this.column === null) return null;
    const edit = (...details) => this.edit(...details);
    const drop = (change) => {
      this.dragged = null;
      if (change) edit(change, "plot");
      else this.showFigures(data);
    };
    const hands = {
      drag: (change) => this.preview(change),
      drop,
      step: (...details) => this.step(...details),
    };
    this.plot = data?.is_plotted && data.bins.length ? new Plot(data, hands) : null;
    const filter = (containing) => this.show({ containing });
    const cause = view.details ? null : rowOf(view.row.parent ?? view.row.key).no_cut;
    return h(
      "div",
      { id: "division", class: "part" },
      this.title(),
      !data && h("p", { class: "soft" }, cause ?? this.fault),
      data && [
        this.plot?.element,
        (data.others || this.containing) &&
          setting("containing", this.containing, filter, {
            placeholder: "Find a category",
            "aria-label": "Find a category",
          }),
        !data.is_plotted && categoryTable(data, edit),
        data.has_thresholds && thresholds(data, edit),
        data.is_plotted && missingValues(data, edit),
        h("div", { id: "sides" }, sideTable(data)),
      ],
    );
  }

  title() {
    const { data, view } = this;
    if (!view.details) return h("h3", {}, `Bands of ${this.column}`);
    const isTrial = data && !data.is_applied;
    const columns = view.details.columns.map((name) => [name, name]);
    const take = view.row.kind === "rule" ? "Take this split" : "Replace the split";
    return h(
      "div",
      { class: "line" },
      h("h3", {}, h("label", { for: "column" }, isTrial ? "Try a split on" : "Split on")),
      select("column", columns, this.column, (column) => this.chooseColumn(column)),
      isTrial &&
        button("take", take, () => this.take(), { class: "primary end", disabled: data.sides.length < 2 }),
    );
  }
}

function thresholds({ edges, column }, edit) {
  const controls = edges.map(({ value }, edge) => {
    const id = `threshold-${edge}`;
    const move = (typed) => edit({ kind: "move", edge, value: typed }, id);
    const width = { width: `${Math.max(5, value.length + 3)}ch` };
    return h(
      "span",
      { class: "joined" },
      setting(id, value, move, { style: width, "aria-label": `Threshold ${edge + 1} of ${column}` }),
      button(`remove-${edge}`, "×", () => edit({ kind: "remove", edge }, id), {
        "aria-label": `Remove the threshold at ${value}`,
        title: "Join the two bands",
      }),
    );
  });
  const adding = form(
    "adding",
    (value) => edit({ kind: "add", value }, "new-threshold"),
    field("new-threshold", "", { class: "number", placeholder: "at…", "aria-label": "New threshold" }),
    h("button", { id: "add-band" }, "Add a band"),
  );
  adding.className = "joined end";
  return h("div", { class: "line" }, h("span", { class: "tag" }, "Thresholds"), controls, adding);
}

const missingValues = (data, edit) =>
  h(
    "div",
    { class: "line" },
    h("span", { class: "tag" }, "Missing to"),
    sideChoice("missing", "missing values", data, data.missing.side, (side) =>
      edit({ kind: "missing", side }, "missing"),
    ),
    h("span", { class: "soft" }, plural(data.missing.training.rows, "row")),
  );

function sideTable(data) {
  const { sides, gain, whole } = data;
  const commonest = ({ training }) => training.commonest && h("div", { class: "soft" }, training.commonest);
  const rows = sides.map((side, index) =>
    h(
      "tr",
      {},
      h(
        "th",
        { scope: "row" },
        h("b", { class: "side" }, sideName(data, index)),
        sides.length > 1 ? side.condition : "all",
        commonest(side),
      ),
      figureCells(side),
    ),
  );
  const label =
    session.state.measure.kind === "share" && whole.training.label
      ? `, share of ${whole.training.label}`
      : "";
  return table(
    [heading(gain === null ? "Side" : `Side (gain ${brief(gain, 3)}${label})`), figureHeadings()],
    rows,
  );
}
