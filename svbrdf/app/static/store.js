// The open material: its settings, their history, and saving them. The other modules draw themselves from `state`.
import { $ } from "./dom.js";
import { notify } from "./messages.js";
import { Unreachable, ask } from "./server.js";

const RETRY_MS = 2000, STEPS_KEPT = 200;

/** What the app says about itself and the shelf. */
export const app = await ask("GET", "shelf");

export const state = {
  item: null,
  settings: app.defaults, // as shown, even in the middle of a drag
  step: "bring",
  brush: null, // "heal" or "mask"
  before: false,
  sharp: false,
  facts: {}, // of the last preview
  saves: 0, // rises whenever the shelf may look different
};

const listeners = [];
const unsaved = new Map(); // for each material's id, what has changed
let settled = state.settings; // after the last finished change
let past = [], future = [], saving = Promise.resolve();
let retry, complaint; // while the app does not answer

export const watch = (listener) => listeners.push(listener);
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

export function update(changes = {}) {
  Object.assign(state, changes);
  $("#undo").disabled = !past.length;
  $("#redo").disabled = !future.length;
  for (const listener of listeners) listener(state);
}

/** The tab keeps each material's history, also through a reload. */
export function open(item, step = item?.kind === "material" ? "finish" : "frame") {
  [past, future] = JSON.parse(sessionStorage.getItem(item?.id)) ?? [[], []];
  settled = item?.settings ?? app.defaults;
  update({ item, settings: settled, step: item ? step : "bring", brush: null, before: false, facts: {} });
}

/** Show a change that is still under way. */
export function adjust(changes) {
  update({ settings: { ...state.settings, ...changes }, before: false });
}

/** Make one step of the history, and save it. */
export function commit(changes = {}) {
  if (!state.item) return;
  const settings = { ...state.settings, ...changes };
  if (!same(settings, settled)) [past, future] = [[...past, settled], []];
  settle(settings);
}

export const undo = () => travel(past, future);
export const redo = () => travel(future, past);
export const isSettled = () => same(state.settings, settled);

function travel(from, to) {
  if (!from.length) return;
  to.push(settled);
  settle(from.pop());
}

function settle(settings) {
  const changed = Object.keys(settings).filter((name) => !same(settings[name], settled[name]));
  settled = settings;
  if (changed.length) save({ settings: pick(settings, changed) });
  update({ settings, before: false });
  sessionStorage.setItem(state.item.id, JSON.stringify([past.slice(-STEPS_KEPT), future]));
}

export function rename(name) {
  save({ name });
  update({ item: { ...state.item, name } });
}

/** Only what changed is sent, so this tab never undoes the work of another. */
function save(change) {
  const earlier = unsaved.get(state.item.id);
  unsaved.set(state.item.id, { ...earlier, ...change, settings: { ...earlier?.settings, ...change.settings } });
  $("#saved").textContent = "Saving…";
  flush();
}

/** Resolves when all the changes so far have been sent. */
export function flush() {
  return (saving = saving.then(send));
}

async function send() {
  if (!unsaved.size) return;
  let outcome = "Saved";
  for (const [id, change] of [...unsaved]) {
    try {
      await ask("PATCH", `items/${id}`, change, { keepalive: true });
    } catch (error) {
      const notice = notify(`Your last change is not saved. ${error.message}`, "error");
      outcome = "Not saved";
      if (error instanceof Unreachable) {
        clearTimeout(retry);
        [retry, complaint] = [setTimeout(flush, RETRY_MS), notice];
        continue;
      }
    }
    if (unsaved.get(id) === change) unsaved.delete(id);
  }
  if (outcome !== "Saved" || !unsaved.size) $("#saved").textContent = outcome;
  if (outcome !== "Saved") return;
  complaint?.remove();
  update({ saves: state.saves + 1 });
}

/** Take up what another tab has saved, unless this one is in the middle of a change. */
export function adopt(items) {
  if (!state.item || unsaved.size || !isSettled()) return;
  const item = items.find(({ id }) => id === state.item.id);
  if (!item) return open(null);
  if (!same(item.settings, settled)) [past, future, settled] = [[...past, settled], [], item.settings];
  update({ item, settings: settled });
}

addEventListener("pagehide", () => {
  for (const [id, change] of unsaved) ask("PATCH", `items/${id}`, change, { keepalive: true });
});
