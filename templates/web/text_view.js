// What lies behind the transparent text box: line numbers, colours and marks. Only lines in view are drawn.

import { byId, h } from "./dom.js";

const TOKENS = new RegExp(
  [
    String.raw`(?<faint>#.*|\b(?:counts \{(?:"(?:[^"\\]|\\.)*"|[^}"])*\}|(?:rows|sd) [0-9.e+-]+)|^\s*grown\b.*)`,
    String.raw`(?<literal>"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)`,
    "`[^`]*`",
    String.raw`(?<keyword>^\s*(?:treegen|input|let|output|score|tree|require|return|learn|expect|recipe)\b|\b(?:if|elif|else|and|or|not|in|is|because)\b)`,
  ].join("|"),
  "g",
);
const LONGEST_COLOURED = 2000;

function coloured(line) {
  if (line.length > LONGEST_COLOURED) return line;
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(line.slice(end, match.index), h("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return [parts, line.slice(end)];
}

export class TextView {
  box = byId("text");
  lines = [""];
  /** The first and last line of the chosen node. */
  lit = null;
  findings = [];

  constructor() {
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.onResize()).observe(this.box);
  }

  /** The findings take their room from the box, and must not cover the line that is being typed. */
  onResize() {
    if (document.activeElement === this.box) this.reveal([this.caretLine, this.caretLine]);
    this.draw();
  }

  get lineHeight() {
    return parseFloat(getComputedStyle(this.box).lineHeight);
  }

  get caretLine() {
    return this.box.value.slice(0, this.box.selectionStart).split("\n").length;
  }

  read() {
    this.lines = this.box.value.split("\n");
    byId("editor").style.setProperty("--digits", Math.max(2, String(this.lines.length).length));
    this.draw();
  }

  draw() {
    const { scrollTop, scrollLeft, scrollWidth, clientHeight } = this.box;
    const height = this.lineHeight;
    const first = Math.floor(scrollTop / height);
    const rows = this.lines.slice(first, first + Math.ceil(clientHeight / height) + 1).map((line, offset) => {
      const number = first + offset + 1;
      const isLit = this.lit && this.lit[0] <= number && number <= this.lit[1];
      const marks = this.findings.filter((found) => found.line === number).map((found) => found.severity);
      const classes = [isLit ? "lit" : "", marks.includes("error") ? "error" : (marks[0] ?? "")];
      return h("div", { class: classes.join(" "), "data-line": number }, h("code", {}, coloured(line)));
    });
    const backdrop = byId("lines");
    backdrop.style.setProperty("--up", `${first * height - scrollTop}px`);
    backdrop.style.setProperty("--width", `${scrollWidth}px`);
    backdrop.replaceChildren(...rows);
    backdrop.scrollLeft = scrollLeft;
  }

  /** Scroll as little as shows these lines, or their beginning if they are too many. */
  reveal([first, last]) {
    const height = this.lineHeight;
    const lowest = (last + 1) * height - this.box.clientHeight;
    this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, lowest), (first - 2) * height);
  }

  /** Turn a line and a column, which counts code points, into a position in the box. */
  offset(line, column) {
    const before = this.lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    return before + [...(this.lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
  }
}
