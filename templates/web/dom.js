// Building elements. Children that are strings become text nodes, so nothing is ever read as markup.

export const byId = (id) => document.getElementById(id);

function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The page's policy forbids the attribute `style`, but not its properties.
    else if (name === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const h = (tag, properties = {}, ...children) =>
  fill(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export const button = (id, label, onclick, properties = {}) =>
  h("button", { id, type: "button", onclick, ...properties }, label);

/** A list to choose from. Each of `options` is a value and its label. */
export function select(id, options, chosen, onchoose, properties = {}) {
  const items = options.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", { id, onchange: (event) => onchoose(event.target.value), ...properties }, items);
}

/** A form of one text field, which Enter submits. */
export function form(id, onsubmit, ...children) {
  const submit = (event) => {
    event.preventDefault();
    const input = event.currentTarget.querySelector("input");
    input.toggleAttribute("data-submitted", true);
    onsubmit(input.value);
  };
  return h("form", { id, class: "line", novalidate: true, onsubmit: submit }, children);
}

const unsubmit = (event) => event.target.removeAttribute("data-submitted");

export const field = (id, value, properties = {}) =>
  h("input", {
    id,
    type: "text",
    value,
    autocomplete: "off",
    spellcheck: "false",
    oninput: unsubmit,
    ...properties,
  });

export const hasUnappliedTyping = (control) =>
  control.matches("input") && control.value !== control.defaultValue;

export const labelled = (text, control, ...rest) =>
  h("div", { class: "line" }, h("label", { class: "tag", for: control.id }, text), control, rest);

export const table = (headings, rows, properties = {}) =>
  h("table", properties, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));

export const heading = (label, properties = {}) => h("th", { scope: "col", ...properties }, label);

/** A text field that hands over what was typed on Enter, or on leaving it. */
export function setting(id, value, oncommit, properties = {}) {
  let committed = value;
  const commit = ({ target }) => {
    // Turning to another window is no sign that the typing is finished.
    if (isRedrawing || !document.hasFocus() || target.value === committed) return;
    committed = target.value;
    target.toggleAttribute("data-submitted", true);
    oncommit(committed);
  };
  const onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter") {
      committed = value;
      commit(event);
    } else if (event.key === "Escape") {
      event.target.value = committed = value;
      clearFault();
    }
  };
  return field(id, value, { onkeydown, onblur: commit, ...properties });
}

let press = Promise.resolve();
document.addEventListener("pointerdown", () => {
  const listening = new AbortController();
  press = new Promise((resolve) => {
    const release = () => {
      listening.abort();
      setTimeout(resolve);
    };
    document.addEventListener("pointerup", release, { signal: listening.signal });
    // A list that opens, or a menu, swallows the release.
    setTimeout(release, 400);
  });
});

/** Wait until a click in progress is over. Redrawing its button before that would lose it. */
export const afterClick = () => press;

/** Whether a change of focus comes from a redraw, and not from the user. */
let isRedrawing = false;

/**
 * Replace an element's content. The focus returns to the control with the same id, with what was being
 * typed there, or else goes to the `fallback`.
 */
export function redraw(
  parent,
  children,
  fallback = () => parent.querySelector("button:enabled, select, input"),
) {
  const old = parent.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = [...parent.querySelectorAll(".scrolling")].map((each) => [each.id, each.scrollTop]);
  isRedrawing = true;
  parent.replaceChildren(...present([children]));
  for (const [id, top] of scrolled) byId(id)?.scrollTo({ top });
  if (old && !old.isConnected) {
    const same = old.id ? byId(old.id) : null;
    (same && !same.disabled ? same : fallback())?.focus({ preventScroll: true });
    if (same && old.type === "text") {
      const keepsTyping = !old.hasAttribute("data-submitted");
      if (keepsTyping && same.defaultValue === old.defaultValue) same.value = old.value;
      same.setSelectionRange(old.selectionStart, old.selectionEnd);
    }
  }
  isRedrawing = false;
}

/** Put a message under the control that it is about. It stays until the next attempt. */
export function showFault(control, message) {
  clearFault();
  const note = h("p", { id: "fault", class: "fault", role: "alert" }, message);
  (control.closest(".line, table") ?? control).after(note);
  control.setAttribute("aria-errormessage", "fault");
  if (control.matches("input, select")) control.setAttribute("aria-invalid", "true");
  note.scrollIntoView({ block: "nearest" });
}

export function clearFault() {
  byId("fault")?.remove();
  for (const control of document.querySelectorAll("[aria-errormessage]")) {
    control.removeAttribute("aria-errormessage");
    control.removeAttribute("aria-invalid");
  }
}

export function download(name, text) {
  const address = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
