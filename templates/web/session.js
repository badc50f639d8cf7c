// The page's copy of the session on the server, and the requests that read and change it.

import { byId, clearFault, showFault } from "./dom.js";

/** `state` is the server's last word. `chosen` is the key of the tree's chosen row. Typing is text not yet sent. */
export const session = { state: null, chosen: "", hasTyping: false };

const listeners = { state: [], choice: [], notice: [], request: [] };

export const on = (event, listener) => listeners[event].push(listener);
const emit = (event, ...details) => listeners[event].forEach((listener) => listener(...details));

/** A "warning" stays until it is dismissed. An "error", or a "passing" warning about an action, goes with the next. */
export const notify = (message, kind = "warning") => emit("notice", message, kind);

export const rowOf = (key) => session.state.rowsByKey.get(key);

/** A request that the server turned down. It `isStale` if the rules had changed since the page saw them. */
export class Refusal extends Error {
  constructor(message, isStale = false) {
    super(message);
    this.isStale = isStale;
  }
}

let waiting = 0;
const sleepers = [];

/** Wait until every request has its reply. */
export const settled = () => new Promise((resolve) => (waiting ? sleepers.push(resolve) : resolve()));

/** The page shows that it is busy while the count is above zero. */
export function countWaiting(change) {
  waiting += change;
  document.body.toggleAttribute("data-waiting", waiting > 0);
  // Whoever made the last request deals with its reply first.
  if (!waiting) sleepers.splice(0).forEach((wake) => setTimeout(wake));
}

/** These actions move no node, so a click that was aimed before one of them still means the same after it. */
const KEEP_NODES = ["answer", "reason", "points", "band-reason", "cutoffs", "retype"];
const successors = new Map();

const outline = ({ rows }) => JSON.stringify(rows.map((row) => [row.key, row.kind, row.condition]));

function keepsNodes(name, fields, state) {
  if (name === "type") return !state.problems.length && outline(state) === outline(session.state);
  if (name === "divide") return fields.is_applied && fields.edits.every((edit) => edit.kind === "move");
  return KEEP_NODES.includes(name);
}

async function post(name, fields) {
  let response, reply;
  let revision = fields.revision ?? session.state?.revision;
  // Only the very rules that the dialog compared may be saved.
  while (!("fingerprint" in fields) && successors.has(revision)) revision = successors.get(revision);
  try {
    response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...fields, revision }),
    });
    reply = response.status === 403 ? { error: await response.text() } : await response.json();
  } catch {
    throw new Refusal(
      "The server does not answer. If `treegen edit` has ended, press Download above the rule text to keep it.",
    );
  }
  if (response.ok && reply.state?.revision > revision && keepsNodes(name, fields, reply.state)) {
    successors.set(revision, reply.state.revision);
  }
  if (!session.state) reply.first_warnings?.forEach((message) => notify(message));
  reply.warnings?.forEach((message) => notify(message, reply.done ? "passing" : "warning"));
  return { ...reply, isStale: response.status === 409 };
}

/** Send a request, and take any new state from the reply. */
async function request(name, fields) {
  const reply = await post(name, fields);
  if (reply.state) adopt(reply.state, reply.node, name);
  if (reply.error) throw new Refusal(reply.error, reply.isStale);
  return reply;
}

let lastState = null;

function adopt(state, node, cause) {
  const known = session.state;
  const spelled = JSON.stringify(state);
  // An action that changes nothing still redraws, so that its control goes back to what holds.
  if (state.revision < known?.revision || (cause === "state" && spelled === lastState)) return;
  lastState = spelled;
  session.state = { ...state, rowsByKey: new Map(state.rows.map((row) => [row.key, row])) };
  let key = node ?? session.chosen;
  // A reload returns to the node that was chosen.
  if (!known) key = (rowOf(history.state) ?? state.rows.find((row) => row.kind !== "guard")).key;
  // A group that is pruned or split takes the name of its first branch.
  while (key && !rowOf(key))
    key = key.endsWith("+") ? key.slice(0, -1) : (known.rowsByKey.get(key)?.parent ?? "");
  session.chosen = key;
  emit("state", cause);
}

/** Ask about the current rules. The answer is null if they have changed by the time that it comes. */
export async function ask(name, fields = {}, { inBackground = false } = {}) {
  const revision = session.state?.revision;
  countWaiting(inBackground ? 0 : 1);
  try {
    const reply = await request(name, fields);
    return revision === session.state.revision ? reply : null;
  } catch (refusal) {
    if (refusal.isStale) return null;
    throw refusal;
  } finally {
    countWaiting(inBackground ? 0 : -1);
  }
}

let queue = Promise.resolve();

/** Run a task once those before it have ended, so that each sees the revision that the last one made. */
export function inTurn(task) {
  countWaiting(1);
  const result = queue.then(task).finally(() => countWaiting(-1));
  queue = result.catch(() => {});
  return result;
}

export const send = (name, fields = {}) => inTurn(() => request(name, fields));

export { request as sendNow };

/**
 * Change the rules, and tell whether that worked. A refusal is shown at the control with the id `at`.
 * An action on a node gives the `revision` that its controls were drawn from.
 */
export async function act(name, fields = {}, at = null) {
  emit("request");
  clearFault();
  try {
    const reply = await send(name, fields);
    byId("announcement").textContent = reply.done ?? "";
    return true;
  } catch (refusal) {
    complain(refusal, at);
    return false;
  }
}

export function complain(refusal, at = null) {
  if (!(refusal instanceof Refusal)) throw refusal;
  if (at && byId(at) && !refusal.isStale) showFault(byId(at), refusal.message);
  else notify(refusal.message, "error");
}

/** Have whatever waits to be sent, such as typed text, join the queue. */
export const flush = () => emit("request");

export function choose(key, origin) {
  if (key === session.chosen && origin === "text") return;
  session.chosen = key;
  emit("choice", origin);
}
