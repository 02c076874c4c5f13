// The material's files; for a scan, each photo's role, how it went and where to shoot next.
import { $, all, element } from "./dom.js";
import { app, commit, same, state, watch } from "./store.js";

const row = (textContent, className = "") => element("li", { textContent, className });
let drawn = null;

/** The setting is a list of NAME=ROLE, and a name may hold "=" too. */
const chosenRoles = () => new Map(state.settings.role.map((text) => text.match(/^(.*)=(.*)$/s).slice(1)));

function choose(name, role) {
  const roles = chosenRoles().set(name, role);
  commit({ role: [...roles].filter(([, each]) => each).map((pair) => pair.join("=")) });
}

/** `found` is the role that the last scan gave the photo, and `reason` why it left the photo out. */
function photoRow(name, found, reason) {
  const chosen = chosenRoles().get(name) ?? "";
  const options = [new Option(found && !chosen ? `${found} (auto)` : "auto", ""), ...app.roles.map((role) => new Option(role))];
  const select = element("select", { name, ariaLabel: `The role of ${name}`, onchange: () => choose(name, select.value) }, ...options);
  select.value = chosen;
  const className = reason ? "left-out" : found ? "used" : "";
  return element("li", { className }, element("span", { textContent: reason ? `${name}: ${reason}` : name }), select);
}

function photoRows(item, { roles = {}, left_out = {}, problems = [], trust }) {
  const hasRoles = item.kind === "scan" && item.files.length > 1;
  const names = hasRoles ? new Set([...(Object.keys(roles).length ? Object.keys(roles) : item.files), ...chosenRoles().keys()]) : new Set();
  const others = Object.entries(left_out).filter(([name]) => !names.has(name)).map(([name, why]) => `${name}: ${why}`);
  const files = hasRoles ? [...names].map((name) => photoRow(name, roles[name], left_out[name])) : item.files.map((name) => row(name));
  const unread = trust?.failure ? problems.slice(0, -1) : problems; // The failure is shown below.
  return [...files, ...[...others, ...unread].map((text) => row(text, "left-out"))];
}

$("#coverage").onclick = () => $("#large").showModal();

watch(({ item, facts, settings }) => {
  if (!item || same(drawn, (drawn = [item.id, facts.roles, facts.trust, settings.role]))) return;
  const isVideo = item.kind === "scan" && item.files.length === 1, focused = $("#used :focus")?.name;
  $("#add").hidden = isVideo || item.kind === "material";
  $("#scan").hidden = !facts.trust;
  const used = Object.keys(facts.roles ?? {}).filter((name) => !(name in facts.left_out));
  $("#files-title").textContent = facts.trust ? `${used.length} ${isVideo ? "frames" : "photos"} used` : "Files";
  $("#used").replaceChildren(...photoRows(item, facts));
  all("#used select").find(({ name }) => name === focused)?.focus();
  if (!facts.trust) return;
  const { advice, doubts, failure, highlight_share } = facts.trust;
  const next = failure ? `the scan failed: ${failure}` : (advice ?? "more photos would add little");
  $("#advice").textContent = `${next[0].toUpperCase()}${next.slice(1)}.`;
  $("#trust").textContent = [`Gloss was measured on ${Math.round(100 * highlight_share)}% of the surface.`, ...doubts].join(" ");
  for (const image of all("#coverage img, #large img")) image.src = `data:image/jpeg;base64,${facts.coverage}`;
});
