// Keeps the viewer in step with the settings. Its shader makes the sliders' edits; the app makes the others.
// #result's data-state is "working", "ready" or "stopped". Viewer comes from viewer.js.
import { $ } from "./dom.js";
import { Activity, notify } from "./messages.js";
import { Unreachable, runJob } from "./server.js";
import { app, flush, isFailing, isSettled, pick, same, state, update, watch } from "./store.js";

const REMEMBERED = 4;
const TITLES = { photo: "Making the material", scan: "Scanning", material: "Making the preview" };
const [FIRST_SIDE, SIDE, SHARP_SIDE] = app.sides;

const root = $("#result"), viewer = new Viewer($(".viewer"));
const remembered = new Map(); // so that undo, and before and after, need no request
let openId, wanted = null, activity = null, shown = null;
let retryAfter = Infinity; // the count of saves: a later one shows that the app answers again

function settingsOnShow() {
  return state.before ? { ...app.defaults, ...pick(state.settings, app.framing[state.item.kind]) } : state.settings;
}

function follow() {
  if (openId !== state.item?.id) {
    // A scan goes on meanwhile, and is kept on the shelf.
    if (activity?.title === TITLES.scan) activity.end();
    [openId, shown] = [state.item?.id, null];
    $(".viewer [name=tile]").checked = false;
    delete root.dataset.shown;
    viewer.resetView();
  }
  if (!state.item) return stop();
  const settings = settingsOnShow(), { id, kind } = state.item;
  if (!same(viewer.edits, (viewer.edits = { ...settings, even: false }))) viewer.requestDraw();
  turn();
  if (!isSettled()) return;
  const request = { settings: pick(settings, app.previewed[kind]), side: state.sharp ? SHARP_SIDE : SIDE };
  const key = JSON.stringify([id, request]);
  if (key !== wanted || state.saves > retryAfter) load(key, state.item, request);
}

/** Until the app has turned the maps, the picture turns. */
function turn() {
  $(".viewer canvas").style.rotate = shown ? `${shown.settings.rotate - settingsOnShow().rotate}deg` : "";
}

/** A new frame is a new scan, which takes long enough to deserve its name. */
function titleOf(item, request) {
  const framing = app.framing[item.kind];
  return shown && same(pick(shown.settings, framing), pick(request.settings, framing)) ? "Updating" : TITLES[item.kind];
}

function stop() {
  if (!activity?.ended) activity?.cancel();
  activity?.end();
  wanted = activity = null;
}

async function load(key, item, request) {
  stop();
  [wanted, retryAfter] = [key, Infinity];
  root.dataset.state = "working";
  $("#no-preview").hidden = true;
  // What the user has cancelled starts again only at their word, and not with a reload.
  if (sessionStorage.getItem(`cancelled ${item.id}`) === key) return explain("Cancelled.");
  sessionStorage.removeItem(`cancelled ${item.id}`);
  const mine = remembered.has(key) ? null : (activity = new Activity(titleOf(item, request)));
  mine?.button.addEventListener("click", () => sessionStorage.setItem(`cancelled ${item.id}`, key));
  const make = (side) => runJob(`items/${item.id}/preview`, { ...request, side }, mine, { outlivesPage: item.kind === "scan" });
  if (mine) await flush(); // The app needs the masks.
  if (mine?.ended) return;
  const [saves, wasFailing] = [state.saves, isFailing()];
  try {
    // A large photo is first mapped small, so that there is soon something to see.
    if (mine?.title === TITLES.photo && Math.max(...item.size) > SIDE) {
      const first = await make(FIRST_SIDE);
      if (first && key === wanted) await show(first.result, item, request);
    }
    const report = remembered.get(key) ?? (mine.signal.aborted ? null : await make(request.side));
    if (key !== wanted) return;
    if (!report) return explain("Cancelled.");
    remembered.delete(key);
    remembered.set(key, report);
    if (remembered.size > REMEMBERED) remembered.delete(remembered.keys().next().value);
    if (mine && report.warnings.length) notify(report.warnings.join("\n"));
    await show(report.result, item, request);
    if (key === wanted) root.dataset.state = "ready";
  } catch (error) {
    if (key !== wanted) return;
    explain(error.message);
    if (wasFailing || error instanceof Unreachable) retryAfter = saves;
    follow();
  } finally {
    mine?.end();
  }
}

async function show({ maps, facts }, item, request) {
  await viewer.show([maps]);
  if (item.id !== state.item?.id) return;
  shown = { settings: request.settings };
  root.dataset.shown = `${maps.width} × ${maps.height}`;
  update({ facts, saves: state.saves + 1 });
}

function explain(text) {
  root.dataset.state = "stopped";
  $("#no-preview p").textContent = text;
  $("#no-preview").hidden = false;
}

$("#no-preview button").onclick = () => {
  sessionStorage.removeItem(`cancelled ${state.item.id}`);
  stop();
  follow();
};
watch(follow);
