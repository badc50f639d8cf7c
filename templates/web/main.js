// Starts the editor. The server holds the rules and computes every figure; the page shows and asks.

import { startCutoff } from "./cutoff.js";
import { hasUnappliedTyping } from "./dom.js";
import { startHeader } from "./header.js";
import { startNode } from "./node.js";
import { startNotices } from "./notices.js";
import { complain, send, session } from "./session.js";
import { startText } from "./text.js";
import { startTree } from "./tree.js";

const refresh = () => send("state").catch(complain);

startNotices();
startHeader();
startTree();
startCutoff();
startText();
startNode();
refresh();
// Another tab may have changed the rules.
window.addEventListener("focus", refresh);
window.addEventListener("beforeunload", (event) => {
  history.replaceState(session.chosen, "");
  // All other work is on the server, or in the draft of the text.
  if (hasUnappliedTyping(document.activeElement)) event.preventDefault();
});
