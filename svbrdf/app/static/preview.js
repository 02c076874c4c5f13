// Keeps the viewer in step with the settings. The app makes every edit, with the code that makes the export.
// #result's data-state is "working", "ready" or "stopped". Viewer comes from viewer.js.
import { $ } from "./dom.js";
import { Activity, notify } from "./messages.js";
import { Unreachable, ask, runJob } from "./server.js";
import { app, flush, isFailing, isSettled, pick, same, state, update, watch } from "./store.js";

const TITLES = { photo: "Making the material", scan: "Scanning", material: "Making the preview" };
const [FIRST_SIDE, SIDE, SHARP_SIDE] = app.sides;

const root = $("#result"), viewer = new Viewer($(".viewer"));
let openId, wanted = null, activity = null;
let shown = null; // the settings of the maps in the viewer
let drafting = false;
let retryAfter = Infinity; // the count of saves: a later one shows that the app answers again

function settingsOnShow() {
  const { before, settings, item: { kind } } = state;
  return pick(before ? { ...app.defaults, ...pick(settings, app.framing[kind]) } : settings, app.previewed);
}

/** The settings that take long to change. */
const basisOf = (settings) => JSON.stringify([pick(settings, app.rebuilding[state.item.kind]), settings.regions.map(({ mask }) => mask)]);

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
  const request = { settings: settingsOnShow(), side: state.sharp ? SHARP_SIDE : SIDE };
  const key = JSON.stringify([state.item.id, request]);
  turn();
  if (key === wanted && state.saves <= retryAfter) return;
  const isQuick = shown && basisOf(shown) === basisOf(request.settings);
  // A slider does not make a scan or a tiling start again: its turn comes when they end.
  if (!isQuick && activity?.basis === basisOf(request.settings) && !activity.ended) return;
  if (isQuick && !drafting) draft();
  if (isSettled()) load(key, state.item, request);
  else if (isQuick) stop();
}

/** Small maps for a slider that moves, as fast as the app can make them. */
async function draft() {
  drafting = true;
  for (let asked = shown; shown && state.item && !same(asked, (asked = settingsOnShow())); ) {
    const [{ item }, before] = [state, shown];
    const maps = await ask("POST", `items/${item.id}/draft`, { settings: asked }).catch(() => null);
    if (maps && shown === before) await show(maps, item, asked);
  }
  drafting = false;
}

/** Until the app has turned the maps, the picture turns. */
function turn() {
  $(".viewer canvas").style.rotate = shown && state.item ? `${shown.rotate - settingsOnShow().rotate}deg` : "";
}

/** A new frame is a new scan, which takes long enough to deserve its name. */
function titleOf(item, request) {
  const framing = app.framing[item.kind];
  return shown && same(pick(shown, framing), pick(request.settings, framing)) ? "Updating" : TITLES[item.kind];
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
  const mine = (activity = new Activity(titleOf(item, request)));
  mine.basis = basisOf(request.settings);
  mine.button.addEventListener("click", () => {
    sessionStorage.setItem(`cancelled ${item.id}`, key);
    mine.end(); // A preview leaves nothing half done, so the page need not wait for it to stop.
  });
  await flush(); // The app needs the masks.
  if (key !== wanted || activity !== mine) return;
  const [saves, wasFailing] = [state.saves, isFailing()];
  try {
    // A large photo is first mapped small, so that there is soon something to see.
    const isLarge = mine.title === TITLES.photo && Math.max(...item.size) > SIDE;
    for (const side of isLarge ? [FIRST_SIDE, request.side] : [request.side]) {
      const report = await runJob(`items/${item.id}/preview`, { ...request, side }, mine, { outlivesPage: item.kind === "scan" });
      if (key !== wanted) return;
      if (!report) return explain("Cancelled.");
      if (report.warnings.length && side === request.side) notify(report.warnings.join("\n"));
      await show(report.result.maps, item, request.settings);
      if (key !== wanted) return;
      update({ facts: report.result.facts, saves: state.saves + 1 });
    }
    root.dataset.state = "ready";
  } catch (error) {
    if (key !== wanted) return;
    explain(error.message);
    if (wasFailing || error instanceof Unreachable) retryAfter = saves;
    follow();
  } finally {
    mine.end();
  }
}

async function show(maps, item, settings) {
  if (item.id !== state.item?.id) return;
  shown = settings;
  await viewer.show([maps]);
  if (item.id === state.item?.id) root.dataset.shown = `${maps.width} × ${maps.height}`;
  turn();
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
