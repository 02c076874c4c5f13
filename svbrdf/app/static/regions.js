// The list of painted regions. The controls below it show the edits of the one that is chosen, or of the whole.
import { maskImage } from "./brush.js";
import { $, all, element } from "./dom.js";
import { app, commit, same, state, update, watch } from "./store.js";

const ICON_WIDTH = 64;
let drawn = null;

function add() {
  const regions = [...state.settings.regions, app.region];
  commit({ regions });
  update({ region: regions.length - 1, brush: "mask" });
}

function remove(index) {
  update({ region: null });
  commit({ regions: state.settings.regions.toSpliced(index, 1) });
}

/** Shows where a region lies. */
function icon({ size: [height, width] }, mask) {
  const canvas = element("canvas", { width: ICON_WIDTH, height: Math.ceil((ICON_WIDTH * height) / width) });
  if (mask) maskImage(mask).then((image) => canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height), () => {});
  return canvas;
}

function row(item, { mask }, index) {
  const name = `Region ${index + 1}`, choose = () => update({ region: index });
  return element("li", {},
    element("button", { className: "region", onclick: choose }, icon(item, mask), mask ? name : `${name}, not painted`),
    element("button", { textContent: "✕", title: `Remove ${name}`, onclick: () => remove(index) }));
}

$("#whole-surface").onclick = () => update({ region: null });
$("#add-region").onclick = add;

watch(({ item, region, settings: { mask, regions } }) => {
  if (!same(drawn, (drawn = [item?.id, regions.map((each) => each.mask)]))) {
    $("#regions").replaceChildren(...regions.map((each, index) => row(item, each, index)));
  }
  all("#whole-surface, .region").forEach((button, index) => (button.ariaPressed = index - 1 === (region ?? -1)));
  $("#add-region").disabled = regions.length >= app.limits.regions;
  $("[data-brush=mask]").hidden = region === null && !mask;
  $("#masked").hidden = region !== null || !mask;
  $("#whole-only").hidden = region !== null;
});
