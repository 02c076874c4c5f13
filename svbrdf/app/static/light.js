// The light that was found, and where it came from.
import { $, onDrag, placeAt } from "./dom.js";
import { adjust, commit, state, watch } from "./store.js";

const FOUND = {
  flash: "a flash", daylight: "daylight", phone: "a hand-held phone with its flash", lamp: "a fixed camera and a lamp",
  flatbed: "a flatbed scanner",
};
const RADIANS = Math.PI / 180;
const dial = $("#dial"), suns = [$("#dial i"), $("#sun")];
const angle = (degrees) => (Math.round(degrees) + 360) % 360;

for (const [handle, around] of [[dial, dial], [$("#sun"), $("#photo")]]) {
  onDrag(handle, ({ clientX, clientY }) => {
    const { left, right, top, bottom } = around.getBoundingClientRect();
    adjust({ light_from: angle(Math.atan2((top + bottom) / 2 - clientY, clientX - (left + right) / 2) / RADIANS) });
  }, () => commit());
}
dial.onkeydown = (event) => {
  const step = { ArrowLeft: 15, ArrowUp: 15, ArrowRight: -15, ArrowDown: -15 }[event.key];
  if (!step) return;
  event.preventDefault();
  commit({ light_from: angle((state.settings.light_from ?? 90 - step) + step) });
};
$("#flip").onclick = () => commit({ relief: -state.settings.relief });

watch(({ item, settings, facts }) => {
  if (!item) return;
  const [chosen, found] = item.kind === "scan" ? [settings.setup, facts.setup] : [settings.light, facts.light];
  const light = chosen === "auto" ? found : chosen, from = settings.light_from;
  const sides = found === "lamp" && from === null ? ` Its directions are from ${facts.lights_from}.` : "";
  $("#detected").textContent = light ? `${chosen === "auto" && from === null ? "Detected" : "Set to"}: ${FOUND[light]}.${sides}` : "";
  // A scan knows whether its files tell the lamps' sides. A direction that is set can always be taken back.
  $("#sun-row").hidden = from === null && (item.kind === "scan" ? facts.lights_from !== "the photos" : light !== "daylight");
  const what = item.kind === "scan" ? "this photo's lamp" : "the sun";
  $("#sun-hint").textContent = from === null ? `Click the ring on the side where ${what} was.` : `The light came from ${from}°.`;
  for (const part of [$("#no-sun"), ...suns]) part.hidden = from === null;
  $("#flip").ariaPressed = settings.relief < 0;

  const [x, y] = from === null ? [0, 0] : [Math.cos(from * RADIANS), -Math.sin(from * RADIANS)];
  const [height, width] = item.size, radius = 0.42 * Math.min(height, width);
  dial.ariaValueNow = from;
  dial.style.setProperty("--lit", `${50 + 35 * x}% ${50 + 35 * y}%`);
  placeAt(suns[0], [0.5 + x / 2, 0.5 + y / 2]);
  placeAt(suns[1], [0.5 + (x * radius) / width, 0.5 + (y * radius) / height]);
});
