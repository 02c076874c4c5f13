// The material's files; for a scan, which of them were used and where to shoot next.
import { $, all, element } from "./dom.js";
import { same, watch } from "./store.js";

const row = (textContent, className = "") => element("li", { textContent, className });
let drawn = null;

$("#coverage").onclick = () => $("#large").showModal();

watch(({ item, facts }) => {
  if (!item || same(drawn, (drawn = [item.id, facts.used, facts.trust]))) return;
  const isVideo = item.kind === "scan" && item.files.length === 1;
  $("#add").hidden = isVideo || item.kind === "material";
  $("#scan").hidden = !facts.trust;
  $("#files-title").textContent = facts.trust ? `${facts.used.length} ${isVideo ? "frames" : "photos"} used` : "Files";
  if (!facts.trust) return $("#used").replaceChildren(...item.files.map((name) => row(name)));
  const leftOut = [...Object.entries(facts.left_out).map(([name, why]) => `${name}: ${why}`), ...facts.problems];
  $("#used").replaceChildren(...leftOut.map((text) => row(text, "left-out")), ...facts.used.map((name) => row(name, "used")));
  const { advice, doubts, failure, highlight_share } = facts.trust;
  const next = failure ? `the scan failed: ${failure}` : (advice ?? "more photos would add little");
  $("#advice").textContent = `${next[0].toUpperCase()}${next.slice(1)}.`;
  $("#trust").textContent = [`Gloss was measured on ${Math.round(100 * highlight_share)}% of the surface.`, ...doubts].join(" ");
  for (const image of all("#coverage img, #large img")) image.src = `data:image/jpeg;base64,${facts.coverage}`;
});
