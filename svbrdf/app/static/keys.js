// Keyboard shortcuts. A control with a data-key is clicked by that key.
import { $, all } from "./dom.js";
import { redo, state, undo, update } from "./store.js";

/** Chooses the next of one of the viewer's choices. */
function cycle(name) {
  const options = all(`.viewer [name=${name}]:enabled`);
  options[(options.findIndex((option) => option.checked) + 1) % options.length].click();
}

const OTHERS = {
  "v": () => cycle("mode"),
  "s": () => cycle("shape"),
  "m": () => $(state.region === null ? "#add-region" : "[data-brush=mask]").click(),
  "f2": () => $("#name").select(),
  "g": () => $(".viewer [name=tile]").click(),
  "[": () => $("#brush-size").stepDown(),
  "]": () => $("#brush-size").stepUp(),
  "escape": () => update({ brush: null, marking: null }),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), { target } = event;
  // AltGr, which some keyboards need for [ and ], counts as Ctrl and Alt.
  const isChord = event.metaKey || event.ctrlKey !== event.altKey;
  const control = all("[data-key]").find((each) => each.dataset.key === key);
  let action = OTHERS[key] ?? (control && (() => control.click()));
  if (isChord) action = !event.altKey && { z: event.shiftKey ? redo : undo, y: redo }[key];
  // In a number box, what is being typed is taken back first. The browser's own undo would show a value that is not set.
  if (target.matches(".number") && (action === undo || key === "escape") && target.value !== target.defaultValue) {
    action = () => (target.value = target.defaultValue);
  } else if (target.matches("#name, [type=text], select") && !(isChord && target.matches(".number, select"))) return;
  if (!action || $("dialog[open]") || !(state.item || key === "o")) return;
  event.preventDefault();
  if (!isChord && ["h", "m"].includes(key)) update({ step: "finish" });
  action();
});
$("#undo").onclick = undo;
$("#redo").onclick = redo;
$("#help").onclick = () => $("#keys").showModal();
