// Messages at the foot, where they move no control: warnings, failures, and versions of the file that were set aside.

import { button, byId, download, h, redraw } from "./dom.js";
import { act, on, session } from "./session.js";

const messages = new Map();

function draw() {
  const said = [...messages].map(([message, kind], index) => {
    const dismiss = () => {
      messages.delete(message);
      draw();
    };
    return notice(kind, message, button(`dismiss-${index}`, "Dismiss", dismiss, { class: "quiet" }));
  });
  const kept = (session.state?.set_aside ?? []).map((version, index) =>
    notice(
      "warning",
      `${version.label} is in no file. It is kept here, and printed when the editor ends.`,
      button(`aside-download-${index}`, "Download", () => download(version.name, version.content), {
        class: "quiet",
      }),
      button(`aside-open-${index}`, "Open", () => act("reopen", { version: version.id }), { class: "quiet" }),
      button(`aside-discard-${index}`, "Discard", () => discard(version), { class: "quiet" }),
    ),
  );
  redraw(byId("notices"), [kept, said], () => byId("save"));
}

function discard({ id, label }) {
  if (confirm(`${label} is in no file. Discard it for good?`)) act("dismiss", { version: id });
}

const notice = (kind, message, ...buttons) =>
  h("div", { class: `notice ${kind}` }, h("p", {}, message), buttons);

export function startNotices() {
  on("notice", (message, kind) => {
    messages.set(message, kind);
    draw();
  });
  on("request", () => {
    const over = [...messages].filter(([, kind]) => kind !== "warning");
    over.forEach(([message]) => messages.delete(message));
    if (over.length) draw();
  });
  on("state", draw);
}
