// Starts the editor. The server holds the rules and computes every figure; the page shows and asks.

import { startCutoff } from "./cutoff.js";
import { startHeader } from "./header.js";
import { startNode } from "./node.js";
import { startNotices } from "./notices.js";
import { complain, send } from "./session.js";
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
