// Which parts of the window each step shows. The address keeps the material and the step, for a reload.
import { $, all } from "./dom.js";
import { update, watch } from "./store.js";

const BY_KEYS = "By keyboard: the arrows move, and Space starts and ends.";
const HINTS = {
  heal: `Paint over what should go. ${BY_KEYS}`,
  mask: `Paint the region. ${BY_KEYS}`,
  ball: "Drag from the mirror ball's centre to its rim.",
  grey: "Click a patch that is neutral grey.",
};

for (const button of all("[data-go]")) button.onclick = () => update({ step: button.dataset.go, brush: null, marking: null, before: false });

let address = null;

watch(({ item, step, brush, marking }) => {
  Object.assign(document.body.dataset, { step, kind: item?.kind ?? "" });
  document.body.classList.toggle("split", step === "frame" || Boolean(brush));
  document.title = item ? `${item.name} – svbrdf` : "svbrdf";
  for (const panel of all("[data-for]")) panel.hidden = panel.dataset.for !== step;
  for (const part of all("[data-kinds]")) part.hidden = !part.dataset.kinds.split(" ").includes(item?.kind);
  for (const button of all("nav button")) button.ariaPressed = button.dataset.go === step;
  $("#source-hint").textContent = HINTS[brush ?? marking] ?? (item ? `${item.kind === "material" ? "Base colour" : item.files[0]}, ${item.size[1]} × ${item.size[0]}` : "");
  if (address !== (address = item ? `#${item.id}/${step}` : "#new")) history.replaceState(null, "", address);
});
