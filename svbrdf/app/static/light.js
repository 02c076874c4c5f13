// The light that was found, where it came from, and how a scan went.
import { $, element, onDrag, placeAt, placeIn } from "./dom.js";
import { adjust, commit, same, state, watch } from "./store.js";

const FOUND = {
  flash: "a flash", daylight: "daylight", phone: "a hand-held phone with its flash on", lamp: "a fixed camera and a moved lamp",
};
const dial = $("#dial"), sun = $("#dial i");
const angle = (degrees) => (Math.round(degrees) + 360) % 360;

onDrag(dial, (event) => {
  const [x, y] = placeIn(dial, event);
  adjust({ light_from: angle((Math.atan2(0.5 - y, x - 0.5) * 180) / Math.PI) });
}, () => commit());
dial.onkeydown = (event) => {
  const step = { ArrowLeft: 15, ArrowUp: 15, ArrowRight: -15, ArrowDown: -15 }[event.key];
  if (!step) return;
  event.preventDefault();
  commit({ light_from: angle((state.settings.light_from ?? 90 - step) + step) });
};
$("#no-sun").onclick = () => commit({ light_from: null });
$("#flip").onclick = () => {
  const { light_from, relief } = state.settings;
  // A bump under one sun looks like a dent under the opposite one.
  commit(state.item.kind === "photo" && light_from !== null ? { light_from: angle(light_from + 180) } : { relief: -relief });
};

function drawLight({ item, settings, facts }) {
  const [chosen, found] = item.kind === "scan" ? [settings.setup, facts.setup] : [settings.light, facts.light];
  const light = chosen === "auto" ? found : chosen, from = settings.light_from;
  $("#detected").textContent = light ? `${chosen === "auto" && from === null ? "Detected" : "Set to"}: ${FOUND[light]}.` : "";
  $("#sun-row").hidden = !["daylight", "lamp"].includes(light) && from === null;
  const what = item.kind === "scan" ? "the first photo's lamp" : "the sun";
  $("#sun-hint").textContent = from === null ? `Point to where ${what} was.` : `The light came from ${from}°.`;
  $("#no-sun").hidden = sun.hidden = from === null;
  dial.ariaValueNow = from;
  dial.style.backgroundImage = `linear-gradient(#0006, #0006), url("items/${item.id}/thumbnail")`;
  placeAt(sun, [0.5 + Math.cos((from * Math.PI) / 180) / 2, 0.5 - Math.sin((from * Math.PI) / 180) / 2]);
}

let drawn = null;

function drawFiles({ item, facts }) {
  if (same(drawn, (drawn = [item.id, facts.used, facts.trust]))) return;
  const row = (textContent, className = "") => element("li", { textContent, className });
  $("#scan").hidden = !facts.trust;
  if (!facts.trust) return $("#used").replaceChildren(...item.files.map((name) => row(name)));
  const leftOut = [...Object.entries(facts.left_out).map(([name, why]) => `${name}: ${why}`), ...facts.problems];
  $("#used").replaceChildren(...facts.used.map((name) => row(name, "used")), ...leftOut.map((text) => row(text, "left-out")));
  const { advice, doubts, highlight_share } = facts.trust;
  $("#advice").textContent = advice ? `${advice[0].toUpperCase()}${advice.slice(1)}.` : "More photos would add little.";
  $("#trust").textContent = [`Gloss was measured on ${Math.round(100 * highlight_share)}% of the surface.`, ...doubts].join(" ");
  $("#coverage").src = `data:image/jpeg;base64,${facts.coverage}`;
}

watch(() => {
  if (!state.item) return;
  drawLight(state);
  drawFiles(state);
});
