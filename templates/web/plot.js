// The rate along a column of numbers or dates, over the rows in each bin, with a slider on each threshold.

import { sideName } from "./categories.js";
import { h, svg } from "./dom.js";
import { brief, count, level, plural } from "./figures.js";
import { session } from "./session.js";

const [HEIGHT, TOP, FLOOR, BARS, AXIS] = [178, 28, 126, 26, 158];
const [LEFT, RIGHT, MISSING_WIDTH] = [44, 6, 50];
const LABEL_WIDTH = 64;
const STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -5,
  PageUp: 5,
  Home: -999,
  End: 999,
};

/** Round ticks that enclose a range. */
function ticksOver(low, high) {
  const span = high - low || Math.abs(high) || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 5));
  const step = unit * [1, 2, 2.5, 5, 10].find((factor) => span / (unit * factor) <= 5);
  const first = Math.floor(low / step);
  const number = Math.max(1, Math.ceil(high / step - 1e-9) - first);
  return Array.from({ length: number + 1 }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

export class Plot {
  /** `hands` takes a `drag` in progress, its `drop` or null if it is called off, and a `step` by key. */
  constructor(data, hands) {
    Object.assign(this, { data, hands, held: null });
    this.drawing = svg("svg", {
      height: HEIGHT,
      role: "img",
      "aria-label": `${this.subject()} along ${data.column}`,
    });
    this.drawing.addEventListener("dblclick", (event) =>
      hands.drop({ kind: "add", position: this.positionOf(event) }),
    );
    this.sliders = data.edges.map((_, edge) => this.slider(edge));
    this.element = h("div", {}, h("div", { id: "plot" }, this.drawing, this.sliders), this.legend());
    const sizes = new ResizeObserver(() => (this.element.isConnected ? this.draw() : sizes.disconnect()));
    sizes.observe(this.element);
  }

  subject() {
    const { kind, name } = session.state.measure;
    return kind === "share" ? `Share of ${this.data.whole.training.label}` : name || "Rows";
  }

  legend() {
    const { measure, has_holdout: hasHoldout } = session.state;
    const entry = (kind, text) => h("span", {}, h("i", { class: kind }), text);
    return h(
      "p",
      { class: "legend soft small", style: { "--colour": measure.colour } },
      measure.kind && [
        entry("training", this.subject()),
        hasHoldout && entry("holdout", "Holdout"),
        entry("mean", "Side"),
      ],
      entry("rows", "Rows"),
    );
  }

  get unit() {
    const hasMissing = this.data.missing.training.rows > 0;
    return (
      (this.element.clientWidth - LEFT - RIGHT - (hasMissing ? MISSING_WIDTH : 0)) / this.data.bins.length
    );
  }

  x = (position) => LEFT + position * this.unit;

  positionOf = (event) => (event.clientX - this.element.getBoundingClientRect().left - LEFT) / this.unit;

  /** Where each threshold is drawn. One that is held follows the pointer. */
  positions = () =>
    this.data.edges.map((edge, index) => (this.held?.edge === index ? this.held.position : edge.position));

  slider(edge) {
    let start = null;
    const end = (change) => {
      [start, this.held] = [null, null];
      this.hands.drop(change);
    };
    const onpointerdown = (event) => {
      if (event.button !== 0 || session.state.problems.length) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      start = { x: event.clientX, position: this.data.edges[edge].position };
    };
    const onpointermove = (event) => {
      if (!start || (!this.held && Math.abs(event.clientX - start.x) < 3)) return;
      const { edges, bins } = this.data;
      const [low, high] = [edges[edge - 1]?.position ?? 0, edges[edge + 1]?.position ?? bins.length];
      const room = Math.min(0.55, (high - low) / 2);
      const position = Math.min(
        Math.max(start.position + (event.clientX - start.x) / this.unit, low + room),
        high - room,
      );
      this.held = { kind: "move", edge, position };
      this.draw();
      this.hands.drag(this.held);
    };
    const onkeydown = (event) => {
      if (event.key === "Escape" && start) return end(null);
      if (!(event.key in STEPS) || start || session.state.problems.length) return;
      event.preventDefault();
      this.hands.step(edge, STEPS[event.key]);
    };
    const properties = {
      id: `slider-${edge}`,
      role: "slider",
      tabindex: 0,
      "aria-label": `Threshold ${edge + 1} of ${this.data.column}`,
      "aria-valuemin": 0,
      "aria-valuemax": this.data.bins.length,
      onpointerdown,
      onpointermove,
      onpointerup: () => start && end(this.held),
      onpointercancel: () => start && end(null),
      onkeydown,
    };
    return h("div", properties, h("span", {}));
  }

  show(data) {
    this.data = data;
    this.draw();
  }

  draw() {
    if (!this.element.clientWidth) return;
    const positions = this.positions();
    this.drawing.setAttribute("width", this.element.clientWidth);
    this.drawing.style.setProperty("--colour", session.state.measure.colour);
    this.drawing.replaceChildren(
      svg("g", {}, this.bands(positions), this.bars(), this.levels(positions), this.axis()),
    );
    let taken = -Infinity;
    this.sliders.forEach((slider, edge) => {
      const { value } = this.data.edges[edge];
      slider.style.setProperty("left", `${this.x(positions[edge])}px`);
      slider.setAttribute("aria-valuenow", positions[edge].toFixed(2));
      slider.setAttribute("aria-valuetext", value);
      slider.firstChild.textContent = value;
      // A label that would cover the one before it shows only under the pointer or with the focus.
      const half = value.length * 3.5 + 6;
      const isCrowded = this.x(positions[edge]) - half < taken;
      slider.classList.toggle("crowded", isCrowded);
      if (!isCrowded) taken = this.x(positions[edge]) + half;
    });
  }

  /** The bins from left to right, each with its centre and its width. Missing values stand apart. */
  slots() {
    const { bins, missing } = this.data;
    const slots = bins.map((bin, index) => ({ ...bin, centre: this.x(index + 0.5), width: this.unit }));
    const centre = this.x(bins.length) + MISSING_WIDTH / 2 + 4;
    return missing.training.rows ? [...slots, { ...missing, centre, width: 20, isMissing: true }] : slots;
  }

  spans(positions) {
    const ends = [0, ...positions, this.data.bins.length].map(this.x);
    return this.data.bands.map((side, band) => ({ side, left: ends[band], right: ends[band + 1] }));
  }

  bands(positions) {
    const spans = this.spans(positions);
    const last = this.slots().at(-1);
    if (last.isMissing) spans.push({ side: last.side, left: last.centre - 14, right: last.centre + 14 });
    return spans.map(({ side, left, right }) => [
      svg("rect", {
        class: side % 2 ? "band" : "band tinted",
        x: left,
        y: TOP - 8,
        width: right - left,
        height: AXIS - TOP + 8,
      }),
      right - left > 14 &&
        svg("text", { class: "side", x: (left + right) / 2, y: TOP + 3 }, sideName(this.data, side)),
    ]);
  }

  bars() {
    const slots = this.slots();
    const most = Math.max(...slots.map((slot) => slot.training.rows));
    const tallest = session.state.measure.kind ? BARS : AXIS - TOP - 14;
    return slots.map((slot) => {
      const { centre, width, training, holdout } = slot;
      const height = Math.max(1, (training.rows / most) * tallest);
      const range = slot.isMissing
        ? "missing"
        : slot.low === slot.high
          ? slot.low
          : `${slot.low} to ${slot.high}`;
      const words = (figures) =>
        plural(figures.rows, "row") + (figures.level === null ? "" : `, ${level(figures.level)}`);
      const tip = `${range}: ${words(training)}${holdout ? `; holdout ${words(holdout)}` : ""}`;
      return svg(
        "g",
        { class: "bin" },
        svg("title", {}, tip),
        svg("rect", { class: "reach", x: centre - width / 2, y: TOP - 8, width, height: AXIS - TOP + 8 }),
        svg("rect", {
          class: "rows",
          x: centre - width / 2 + 1,
          y: AXIS - height,
          width: Math.max(1, width - 2),
          height,
        }),
      );
    });
  }

  levels(positions) {
    const { kind } = session.state.measure;
    const slots = this.slots();
    const known = slots
      .flatMap((slot) => [slot.training.level, slot.holdout?.level ?? null])
      .filter((each) => each !== null);
    if (!known.length)
      return svg(
        "text",
        { class: "tick", x: LEFT - 6, y: TOP + 18 },
        count(Math.max(...slots.map((slot) => slot.training.rows))),
      );
    const ticks = ticksOver(kind === "mean" ? Math.min(...known) : 0, Math.max(...known));
    const y = (value) => FLOOR - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (FLOOR - TOP - 10);
    const grid = ticks.map((tick) => [
      svg("line", {
        class: "grid",
        x1: LEFT,
        x2: this.element.clientWidth - RIGHT,
        y1: y(tick),
        y2: y(tick),
      }),
      svg(
        "text",
        { class: "tick", x: LEFT - 6, y: y(tick) + 4 },
        kind === "mean" ? compact(tick) : `${brief(tick * 100)}%`,
      ),
    ]);
    const means = this.spans(positions).map(({ side, left, right }) => {
      const mean = this.data.sides[side].training.level;
      return mean !== null && svg("line", { class: "mean", x1: left, x2: right, y1: y(mean), y2: y(mean) });
    });
    const series = (name) => {
      const points = slots.filter((slot) => (slot[name]?.level ?? null) !== null);
      const line = points
        .filter((slot) => !slot.isMissing)
        .map((slot) => `${slot.centre},${y(slot[name].level)}`);
      const dots = points.map((slot) => svg("circle", { cx: slot.centre, cy: y(slot[name].level), r: 2.5 }));
      return svg(
        "g",
        { class: name },
        name === "training" && svg("polyline", { points: line.join(" ") }),
        dots,
      );
    };
    return svg("g", { class: "levels" }, grid, means, series("holdout"), series("training"));
  }

  axis() {
    const slots = this.slots();
    const every = Math.ceil((this.data.kind === "date" ? 1.3 : 1) * (LABEL_WIDTH / this.unit));
    const end = this.x(this.data.bins.length);
    const labels = slots.map((slot, index) => {
      if (slot.isMissing) return svg("text", { x: slot.centre, y: AXIS + 14 }, "missing");
      const x = slot.low === slot.high ? slot.centre : slot.centre - slot.width / 2;
      if (index % every || (end - x < LABEL_WIDTH / 3 && this.unit < LABEL_WIDTH / 2)) return null;
      const text =
        this.data.kind === "date" || !Number.isFinite(Number(slot.low)) ? slot.low : brief(Number(slot.low));
      return [
        svg("line", { class: "edge", x1: x, x2: x, y1: AXIS, y2: AXIS + 3 }),
        svg("text", { x, y: AXIS + 14 }, text),
      ];
    });
    return [svg("line", { class: "edge", x1: LEFT, x2: end, y1: AXIS, y2: AXIS }), labels];
  }
}

const compact = (number) =>
  Math.abs(number) >= 1e4 && Math.abs(number) < 1e15
    ? number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 })
    : brief(number);
