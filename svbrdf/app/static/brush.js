// Painting the masks of --heal and --mask over the source picture.
import { $, all, onDrag, placeAt, placeIn } from "./dom.js";
import { Unreachable, ask } from "./server.js";
import { commit, state, update, watch } from "./store.js";

const LONGER_SIDE = 2048;
const COLOURS = { heal: "#ff4d6d", mask: "#3ec7ff" };
const canvas = $("#paint"), context = canvas.getContext("2d"), size = $("#brush-size");
let loaded = null; // which mask the canvas holds
let last = null; // the latest point of a stroke that is under way
const painted = new Map(); // this tab's masks by name, as PNGs to come: the app may not have them yet

const keyOf = (id, brush, name) => [id, brush, name].join();

/** Keeps the shape of what is painted, and changes its colour. */
function tint(target, colour) {
  target.globalCompositeOperation = "source-in";
  target.fillStyle = colour;
  target.fillRect(0, 0, canvas.width, canvas.height);
}

/** Until it has the mask, the canvas is busy and takes no stroke, which would replace the earlier ones. */
async function load({ item, brush, settings }) {
  const name = settings[brush], key = (loaded = keyOf(item.id, brush, name));
  const scale = Math.min(1, LONGER_SIDE / Math.max(...item.size));
  [canvas.height, canvas.width] = item.size.map((side) => Math.max(1, Math.round(side * scale)));
  canvas.ariaBusy = Boolean(name);
  if (!name) return;
  let image;
  try {
    image = await createImageBitmap(await (painted.get(name) ?? ask("GET", `items/${item.id}/masks/${name}`)));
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

function stroke(event) {
  if (event.type === "pointerdown" ? canvas.ariaBusy === "true" : !last) return;
  const [x, y] = placeIn(canvas, event), point = [x * canvas.width, y * canvas.height];
  const width = (size.value / 100) * canvas.width, softness = state.brush === "mask" ? width / 8 : 0;
  Object.assign(context, {
    globalCompositeOperation: $("#erase").checked || event.altKey ? "destination-out" : "source-over",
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
  const { item: { id }, brush } = state, copy = new OffscreenCanvas(canvas.width, canvas.height), white = copy.getContext("2d");
  white.drawImage(canvas, 0, 0);
  tint(white, "#fff");
  if (!new Uint32Array(white.getImageData(0, 0, copy.width, copy.height).data.buffer).some(Boolean)) return commit({ [brush]: null });
  const name = `${crypto.randomUUID().replaceAll("-", "").slice(-16)}.png`, png = copy.convertToBlob();
  painted.set(name, png);
  loaded = keyOf(id, brush, name);
  commit({ [brush]: name }, { [name]: png });
}

onDrag(canvas, stroke, store);
canvas.addEventListener("pointermove", (event) => {
  placeAt($("#tip"), placeIn(canvas, event));
  Object.assign($("#tip"), { hidden: false }).style.width = `${size.value}%`;
});
canvas.onpointerleave = () => ($("#tip").hidden = true);
for (const button of all("[data-brush]")) {
  button.onclick = () => {
    $("#erase").checked = false;
    update({ brush: state.brush === button.dataset.brush ? null : button.dataset.brush, before: false });
  };
}
$("#clear").onclick = () => commit({ [state.brush]: null });
$("#brush-done").onclick = () => update({ brush: null });

watch(({ item, brush, settings }) => {
  for (const button of all("[data-brush]")) button.ariaPressed = button.dataset.brush === brush;
  $("#brush").hidden = !brush;
  $("#masked").hidden = !settings.mask;
  if (loaded === keyOf(item?.id, brush, settings[brush])) return;
  loaded = last = null; // A stroke that is under way is dropped, as by Esc.
  if (brush) load(state);
});
