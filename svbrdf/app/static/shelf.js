// The shelf of materials, and renaming, duplicating and deleting the open one.
import { $, element } from "./dom.js";
import { clearNotices } from "./messages.js";
import { Gone, ask } from "./server.js";
import { adopt, app, flush, forget, open, rename, state, watch } from "./store.js";

const SCANS_MS = 1000;
let items = app.items, asked = 0, seenSaves = 0, seenId, inView;
const cards = new Map();

export async function refreshShelf() {
  await flush();
  const [saves, id, turn] = [state.saves, state.item?.id, ++asked], answer = await ask("GET", "shelf");
  if (turn !== asked) return;
  ({ items } = answer);
  if (id && id === state.item?.id) {
    const item = items.find((each) => each.id === id);
    if (!item) forget(id);
    // An answer from before a later save would take that change back.
    else if (saves === state.saves) adopt(item);
  }
  draw();
}

export async function openById(id, step = state.step === "bring" ? "finish" : state.step) {
  await flush();
  clearNotices();
  try {
    open(await ask("GET", `items/${id}`), step);
  } catch (error) {
    if (error instanceof Gone) await refreshShelf();
    throw error;
  }
}

function cardOf(id) {
  if (!cards.has(id)) {
    const picture = element("img", { src: `items/${id}/thumbnail`, alt: "", loading: "lazy", draggable: false });
    cards.set(id, element("li", {}, element("button", { onclick: () => openById(id) }, picture, element("span"), element("small"))));
  }
  return cards.get(id);
}

function draw() {
  const wanted = items.map((item) => {
    const card = cardOf(item.id), button = card.firstChild, isOpen = item.id === state.item?.id;
    if (isOpen) item.name = state.item.name;
    button.title = button.querySelector("span").textContent = item.name;
    button.ariaCurrent = isOpen;
    if (isOpen && seenSaves !== state.saves) button.firstChild.src = `items/${item.id}/thumbnail?${(seenSaves = state.saves)}`;
    return card;
  });
  const shown = $("#cards").children;
  if (wanted.length !== shown.length || wanted.some((card, index) => card !== shown[index])) $("#cards").replaceChildren(...wanted);
  const current = $("#cards [aria-current=true]");
  if (inView !== (inView = current)) current?.scrollIntoView({ block: "nearest" });
  $("#shelf-empty").hidden = items.length > 0;
  if (document.activeElement !== $("#name")) $("#name").value = state.item?.name ?? "";
}

/** A scan goes on while another material is open, so its card tells how far it is. */
async function followScans() {
  const scans = items.some(({ kind }) => kind === "scan") ? await ask("GET", "scans").catch(() => ({})) : {};
  for (const [id, card] of cards) {
    const scan = scans[id], note = card.querySelector("small");
    if (note.textContent && !scan) card.querySelector("img").src = `items/${id}/thumbnail?${Date.now()}`;
    note.textContent = scan ? `${scan.step || "Scanning"}${scan.part ? ` ${Math.round(100 * scan.part)}%` : "…"}` : "";
  }
  setTimeout(followScans, SCANS_MS);
}
followScans();

$("#new").onclick = () => open(null);
$("#name").onchange = ({ target }) => (target.value.trim() ? rename(target.value.trim()) : (target.value = state.item.name));
$("#name").addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape") target.value = state.item.name;
  if (key === "Enter" || key === "Escape") target.blur();
});
$("#duplicate").onclick = async () => {
  await flush();
  open(await ask("POST", `items/${state.item.id}/copy`), state.step);
  await refreshShelf();
};
$("#delete").onclick = () => {
  const { id, name } = state.item;
  $("#confirm p").textContent = `Delete “${name}”, with its settings and the shelf's copy of its files? Your own files and exports stay.`;
  $("#confirm .danger").onclick = async () => {
    await flush();
    open(null);
    await ask("DELETE", `items/${id}`);
    await refreshShelf();
  };
  $("#confirm").showModal();
};
const refreshQuietly = () => refreshShelf().catch(() => {});
addEventListener("focus", refreshQuietly);
watch(({ item }) => {
  // A material also closes when it turns out to be deleted.
  if (seenId !== (seenId = item?.id) && !item) refreshQuietly();
  draw();
});
