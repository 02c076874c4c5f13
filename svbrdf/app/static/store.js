// The open material: its settings, their history, and saving them. The other modules draw themselves from `state`.
import { $ } from "./dom.js";
import { notify } from "./messages.js";
import { Gone, ask } from "./server.js";

const RETRY_MS = 2000, STEPS_KEPT = 200;
/** What the commands refuse beside a setting, or beside one value of it. */
const RIVALS = {
  "light flash": ["light_from"], "setup phone": ["light_from", "ball", "lamps", "lamp_elevation"],
  ball: ["lamps", "lamp_elevation"], lamps: ["light_from", "ball", "lamp_elevation"], lamp_elevation: ["ball", "lamps"],
  width: ["source_width"], source_width: ["width"],
};

/** What the app says about itself and the shelf. */
export const app = await ask("GET", "shelf");

export const state = {
  item: null,
  settings: app.defaults, // as shown, even in the middle of a drag
  step: "bring",
  region: null, // the index of the one whose edits are on show, or null for the whole
  brush: null, // "heal", or "mask" for that of the region above
  marking: null, // "ball" or "grey", while a click on the picture is awaited
  before: false,
  sharp: false,
  facts: {}, // of the last preview
  saves: 0, // rises whenever the shelf may look different
};

const listeners = [];
const unsaved = new Map(); // for each material's id, what has changed: its `name`, `settings` and new `attachments`
let settled = state.settings; // after the last finished change
let past = [], future = []; // of steps: the settings that one changed, `before` and `after` it
let nudging = null; // while arrow keys work one control; it holds the one `step` that they make
let saving = Promise.resolve(), retry;
let complaint = null; // the notice, while saving fails

export const watch = (listener) => listeners.push(listener);
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));
const differing = (some, others) => Object.keys(some).filter((name) => !same(some[name], others[name]));

export function update(changes = {}) {
  Object.assign(state, changes);
  if (!state.settings.regions[state.region]) state.region = null; // as after an undo
  if (state.brush === "mask" && state.region === null && !state.settings.mask) state.brush = null;
  $("#undo").disabled = !past.length;
  $("#redo").disabled = !future.length;
  for (const listener of listeners) listener(state);
}

/** The tab keeps each material's history, also through a reload. */
export function open(item, step = item?.kind === "material" ? "finish" : "frame") {
  [past, future] = JSON.parse(sessionStorage.getItem(`steps ${item?.id}`)) ?? [[], []];
  settled = { ...(item?.settings ?? app.defaults), ...unsaved.get(item?.id)?.settings };
  update({ item, settings: settled, step: item ? step : "bring", region: null, brush: null, marking: null, before: false, facts: {} });
}

/** A setting, as the chosen region has it if regions have such a setting. */
export const valueOf = (name) => (name in app.region ? (state.settings.regions[state.region] ?? state.settings) : state.settings)[name];

/** The changes that give a setting this value, for `adjust` or `commit`: see `valueOf`. Its rivals are cleared. */
export function setting(name, value) {
  const { region, settings: { regions } } = state;
  if (region !== null && name in app.region) return { regions: regions.with(region, { ...regions[region], [name]: value }) };
  const rivals = value === null ? [] : (RIVALS[`${name} ${value}`] ?? RIVALS[name] ?? []);
  return { ...pick(app.defaults, rivals), [name]: value };
}

/** Show a change that is still under way. */
export function adjust(changes) {
  update({ settings: { ...state.settings, ...changes }, before: false });
}

/** Make one step of the history, and save it. `attachments` are new masks or rigs that it refers to: by name, a Blob to come. */
export function commit(changes = {}, attachments = {}) {
  if (!state.item) return;
  const settings = { ...state.settings, ...changes }, names = differing(settings, settled);
  if (names.length) {
    const begun = nudging?.step && nudging.step === past.at(-1) ? past.pop() : {};
    const step = { before: { ...pick(settled, names), ...begun.before }, after: { ...begun.after, ...pick(settings, names) } };
    if (nudging) nudging.step = step;
    if (differing(step.after, step.before).length) past.push(step);
    future = [];
  }
  settle(settings, attachments);
}

export const attachmentName = (suffix) => crypto.randomUUID().replaceAll("-", "").slice(-16) + suffix;
export const undo = () => travel(past, future);
export const redo = () => travel(future, past);
export const isFailing = () => Boolean(complaint);
export const isSettled = () => same(state.settings, settled);

/** Takes back the last step of `from`, but no setting that another tab has changed since. */
function travel(from, to) {
  if (!from.length) return;
  const { before, after } = from.pop(), theirs = differing(after, settled);
  const names = Object.keys(after).filter((name) => !theirs.includes(name));
  if (theirs.length) notify("Another tab has changed that since, so its change stays.");
  if (names.length) to.push({ before: pick(after, names), after: pick(before, names) });
  settle({ ...settled, ...pick(before, names) });
}

function settle(settings, attachments = {}) {
  const changed = differing(settings, settled);
  settled = settings;
  if (changed.length) save({ settings: pick(settings, changed), attachments });
  update({ settings, before: false });
  sessionStorage.setItem(`steps ${state.item.id}`, JSON.stringify([past.slice(-STEPS_KEPT), future]));
}

export function rename(name) {
  save({ name });
  update({ item: { ...state.item, name } });
}

/** Only what changed is sent, so this tab never undoes the work of another. */
function save(change) {
  const earlier = unsaved.get(state.item.id), merged = (part) => ({ ...earlier?.[part], ...change[part] });
  unsaved.set(state.item.id, { ...earlier, ...change, settings: merged("settings"), attachments: merged("attachments") });
  $("#saved").textContent = "Saving…";
  flush();
}

/** Resolves when all the changes so far have been sent, or have failed. */
export function flush() {
  return (saving = saving.then(send).catch((error) => notify(error.message, "error")));
}

const patch = (id, { name, settings }) => ask("PATCH", `items/${id}`, { name, settings }, { keepalive: true });

/** A change is tried again until it is saved, whatever kept it back: a stopped app, or a full disk. */
async function send() {
  if (!unsaved.size) return;
  let failed = false;
  for (const [id, change] of [...unsaved]) {
    try {
      for (const [name, blob] of Object.entries(change.attachments)) {
        await ask("PUT", `items/${id}/attachments/${name}`, await blob);
        delete unsaved.get(id)?.attachments[name];
      }
      await patch(id, change);
      if (unsaved.get(id) === change) unsaved.delete(id);
    } catch (error) {
      if (error instanceof Gone) forget(id);
      else [failed, complaint] = [true, notify(`Your last change is not saved. ${error.message}`, "error")];
    }
  }
  if (failed) {
    $("#saved").textContent = "Not saved";
    clearTimeout(retry);
    retry = setTimeout(flush, RETRY_MS);
    return;
  }
  if (!unsaved.size) $("#saved").textContent = "Saved";
  complaint?.remove();
  complaint = null;
  update({ saves: state.saves + 1 });
}

/** For a material that is no longer on the shelf. */
export function forget(id) {
  unsaved.delete(id);
  if (id !== state.item?.id) return;
  notify(`“${state.item.name}” is no longer on the shelf. It may have been deleted in another tab.`, "error");
  open(null);
}

/** Take up what another tab has saved, unless this one is in the middle of a change. */
export function adopt(item) {
  if (!unsaved.size && isSettled()) update({ item, settings: (settled = item.settings) });
}

addEventListener("keydown", ({ key }) => {
  if (/^(Arrow|Page)/.test(key)) nudging ??= {};
  else if (key !== "Shift") nudging = null;
}, true);
for (const type of ["pointerdown", "focusout"]) addEventListener(type, () => (nudging = null), true);

// Settings can still be sent as the page goes, but not a file, nor anything to an app that does not answer.
addEventListener("beforeunload", (event) => {
  if ([...unsaved.values()].some(({ attachments }) => Object.keys(attachments).length || complaint)) event.preventDefault();
});
addEventListener("pagehide", () => {
  for (const [id, change] of unsaved) patch(id, change);
});
