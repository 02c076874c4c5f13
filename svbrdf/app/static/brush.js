// Painting what to heal, or a region, over the source picture: with a pointer or by keyboard. clamp comes from viewer.js.
import { $, ARROWS, all, onDrag, placeAt, placeIn } from "./dom.js";
import { Unreachable, ask } from "./server.js";
import { attachmentName, commit, setting, state, update, valueOf, watch } from "./store.js";

const LONGER_SIDE = 2048;
const COLOURS = { heal: "#ff4d6d", mask: "#3ec7ff" };
const KEY_STEP = 0.01; // of the picture's width
const canvas = $("#paint"), context = canvas.getContext("2d"), size = $("#brush-size");
let loaded = null; // which mask the canvas holds
let held = null; // which brush, and for which region
let tip = [0.5, 0.5]; // in 0..1 of the picture
let last = null; // the latest point of a stroke that is under way
const painted = new Map(); // this tab's masks by name, as PNGs to come: the app may not have them yet

const keyOf = (name) => [state.item?.id, state.brush, state.region, name].join();
const setMask = (name, attachments) => commit(setting(state.brush, name), attachments);

export async function maskImage(name) {
  return createImageBitmap(await (painted.get(name) ?? ask("GET", `items/${state.item.id}/attachments/${name}`)));
}

/** Keeps the shape of what is painted, and changes its colour. */
function tint(target, colour) {
  target.globalCompositeOperation = "source-in";
  target.fillStyle = colour;
  target.fillRect(0, 0, canvas.width, canvas.height);
}

/** Until it has the mask, the canvas is busy and takes no stroke, which would replace the earlier ones. */
async function load({ item, brush }) {
  const name = valueOf(brush), key = (loaded = keyOf(name));
  const scale = Math.min(1, LONGER_SIDE / Math.max(...item.size));
  [canvas.height, canvas.width] = item.size.map((side) => Math.max(1, Math.round(side * scale)));
  canvas.ariaBusy = Boolean(name);
  if (!name) return;
  let image;
  try {
    image = await maskImage(name);
  } catch (error) {
    if (key === loaded && error instanceof Unreachable) update({ brush: null }); // To be tried again. A lost one can be cleared.
    throw error;
  }
  if (key !== loaded) return;
  context.globalCompositeOperation = "source-over";
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  tint(context, COLOURS[brush]);
  canvas.ariaBusy = false;
}

function moveTip(place) {
  placeAt($("#tip"), (tip = place));
  Object.assign($("#tip"), { hidden: false }).style.width = `${size.value}%`;
}

/** Starts a stroke at the tip, or takes the one that is under way there. */
function stroke(starts, erases) {
  if (starts ? canvas.ariaBusy === "true" : !last) return;
  const point = [tip[0] * canvas.width, tip[1] * canvas.height];
  const width = (size.value / 100) * canvas.width, softness = state.brush === "mask" ? width / 8 : 0;
  Object.assign(context, {
    globalCompositeOperation: $("#erase").checked || erases ? "destination-out" : "source-over",
    strokeStyle: COLOURS[state.brush], shadowColor: COLOURS[state.brush], shadowBlur: 2 * softness,
    lineWidth: width - softness, lineCap: "round",
  });
  context.beginPath();
  context.moveTo(...(last ?? [point[0] - 0.1, point[1]]));
  context.lineTo(...(last = point));
  context.stroke();
  context.shadowBlur = 0;
}

/** As a PNG that is white where it is painted, and clear elsewhere. It is named here, so that it is a step at once. */
function store() {
  if (!last) return;
  last = null;
  const copy = new OffscreenCanvas(canvas.width, canvas.height), white = copy.getContext("2d");
  white.drawImage(canvas, 0, 0);
  tint(white, "#fff");
  if (!new Uint32Array(white.getImageData(0, 0, copy.width, copy.height).data.buffer).some(Boolean)) return setMask(null);
  const name = attachmentName(".png"), png = copy.convertToBlob();
  painted.set(name, png);
  loaded = keyOf(name);
  setMask(name, { [name]: png });
}

onDrag(canvas, (event) => {
  moveTip(placeIn(canvas, event));
  stroke(event.type === "pointerdown", event.altKey);
}, store);
canvas.onpointermove = (event) => moveTip(placeIn(canvas, event));
canvas.onkeydown = (event) => {
  const arrow = ARROWS[event.key], step = KEY_STEP * (event.shiftKey ? 5 : 1);
  if (!arrow && event.key !== " ") return;
  event.preventDefault();
  if (arrow) {
    const steps = [step, (step * canvas.width) / canvas.height];
    moveTip(tip.map((value, axis) => clamp(value + arrow[axis] * steps[axis], 0, 1)));
    stroke(false);
  } else if (event.repeat) return;
  else if (last) store();
  else stroke(true);
};
canvas.onfocus = () => moveTip(tip);
canvas.onblur = store;
canvas.onpointerleave = () => ($("#tip").hidden = true);
for (const button of all("[data-brush]")) {
  button.onclick = () => update({ brush: state.brush === button.dataset.brush ? null : button.dataset.brush, before: false });
}
$("#clear").onclick = () => setMask(null);
$("#brush-done").onclick = () => update({ brush: null });

watch(({ brush, region }) => {
  for (const button of all("[data-brush]")) button.ariaPressed = button.dataset.brush === brush;
  $("#brush").hidden = !brush;
  if (loaded !== keyOf(valueOf(brush))) {
    loaded = last = null; // A stroke that is under way is dropped, as by Esc.
    if (brush) load(state);
  }
  if (held === (held = [brush, region].join()) || !brush) return;
  $("#erase").checked = false;
  canvas.focus();
});
