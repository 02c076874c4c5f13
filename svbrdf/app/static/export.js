// Formats, size, the zip, the folder, and the command that does the same. parseNumber and METRES come from editor.js.
import { $, all, element, showValue } from "./dom.js";
import { Activity, clearNotices, notify } from "./messages.js";
import { ask, runJob } from "./server.js";
import { app, commit, flush, state, watch } from "./store.js";

const formats = all("#formats input"), command = $("#command");
let asked = null, shownWidth;

/** Its data-state is "ready" once it is that of the settings on show. */
async function showCommand() {
  if (state.step !== "export") return;
  const body = { settings: state.settings, out: $("#out").value }, { id, name } = state.item, key = JSON.stringify([id, name, body]);
  if (key === asked) return;
  asked = key;
  command.dataset.state = "working";
  await flush();
  const answer = await ask("POST", `items/${id}/command`, body).catch((error) => error);
  if (key !== asked) return;
  // A line may break between words, but not at an option's hyphens.
  const words = (answer.command ?? answer.message).split(/(--[a-z-]+)/);
  command.replaceChildren(...words.map((text, index) => (index % 2 ? element("span", { textContent: text }) : text)));
  command.dataset.state = "ready";
  Object.assign($("#copy"), { textContent: "Copy", disabled: !answer.command });
}

/** Whether the user agrees to lose `files`. */
function mayReplace(files) {
  const dialog = $("#replace");
  $("#replace ul").replaceChildren(...files.map((textContent) => element("li", { textContent })));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "replace")));
}

/** Into the folder `out`, or without one into a zip. `done` takes the result, and says where it went. */
async function exporting(out, done) {
  const { item, settings } = state, toFolder = out !== undefined;
  let activity, replace;
  clearNotices();
  $("#zip").disabled = $("#save").disabled = true;
  try {
    await flush();
    if (toFolder) replace = await ask("POST", `items/${item.id}/at-risk`, { settings, out });
    if (replace?.length && !(await mayReplace(replace))) return notify("Nothing was saved. Choose another folder, or rename the material.");
    activity = new Activity("Exporting");
    const report = await runJob(`items/${item.id}/${toFolder ? "folder" : "zip"}`, { settings, out, replace }, activity, { outlivesPage: toFolder });
    if (!report) return notify("Cancelled. Nothing was exported.");
    if (report.warnings.length) notify(report.warnings.join("\n"));
    const chosen = formats.filter((box) => box.dataset.how && settings.export.includes(box.value));
    notify([done(report.result), ...chosen.map((box) => `${box.parentElement.textContent.trim()}: ${box.dataset.how}.`)].join("\n"), "good");
  } catch (error) {
    notify(error.message, "error");
  } finally {
    activity?.end();
    $("#zip").disabled = $("#save").disabled = false;
  }
}

$("#zip").onclick = () => exporting(undefined, (id) => {
  element("a", { href: `zips/${id}`, download: "" }).click();
  return "The zip is with your downloads.";
});
$("#save").onclick = () => exporting($("#out").value, ({ folder, replaced }) => {
  const names = replaced.map((file) => file.slice(folder.length + 1));
  return `Saved to ${folder}${names.length ? `\nReplaced: ${names.join(", ")}` : ""}`;
});
$("#formats").onchange = () => commit({ export: formats.filter((box) => box.checked).map((box) => box.value) });
$("#size").onchange = ({ target }) => commit({ size: Number(target.value) || null });
$("#width").onchange = ({ target }) => {
  const width = target.value.trim() ? parseNumber(target.value, METRES) : null;
  shownWidth = undefined;
  if (width === null || (width >= 1e-6 && width <= 1e6)) return commit({ width });
  notify("Give a width such as 0.5 m, 50 cm or 20 in.", "error");
  commit();
};
$("#out").value = app.out;
$("#out").oninput = showCommand;
$("#copy").onclick = async () => {
  await navigator.clipboard.writeText(command.textContent);
  $("#copy").textContent = "Copied";
};

watch(({ settings }) => {
  for (const box of formats) box.checked = settings.export.includes(box.value);
  $("#size").value = settings.size ?? "";
  if (shownWidth !== settings.width) showValue($("#width"), (shownWidth = settings.width) ? `${settings.width} m` : "");
  showCommand();
});
