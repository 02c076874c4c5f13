// Formats, size, the zip, the folder, and the command that does the same.
import { $, all, element } from "./dom.js";
import { Activity, clearNotices, notify } from "./messages.js";
import { ask, runJob } from "./server.js";
import { app, commit, flush, state, watch } from "./store.js";

const formats = all("#formats input"), command = $("#command");
let asked = null;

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

/** `work` is given a function that runs one export job, and says where the material went, if anywhere. */
async function exporting(work) {
  const { item, settings } = state;
  async function run(kind, body = {}) {
    const activity = new Activity("Exporting"), options = { outlivesPage: kind === "folder" };
    const report = await runJob(`items/${item.id}/${kind}`, { settings, ...body }, activity, options).finally(() => activity.end());
    if (!report) notify("Cancelled. Nothing was exported.");
    else if (report.warnings.length) notify(report.warnings.join("\n"));
    return report?.result;
  }
  clearNotices();
  $("#zip").disabled = $("#save").disabled = true;
  try {
    await flush();
    const outcome = await work(run), chosen = formats.filter((box) => box.dataset.how && settings.export.includes(box.value));
    if (outcome) notify([outcome, ...chosen.map((box) => `${box.parentElement.textContent.trim()}: ${box.dataset.how}.`)].join("\n"), "good");
  } catch (error) {
    notify(error.message, "error");
  } finally {
    $("#zip").disabled = $("#save").disabled = false;
  }
}

$("#zip").onclick = () => exporting(async (run) => {
  const id = await run("zip");
  if (!id) return;
  element("a", { href: `zips/${id}`, download: "" }).click();
  return "The zip is with your downloads.";
});
$("#save").onclick = () => exporting(async (run) => {
  const out = $("#out").value;
  let replace = [], result;
  while ((result = await run("folder", { out, replace }))?.at_risk) {
    if (!(await mayReplace((replace = result.at_risk)))) return void notify("Nothing was saved. Choose another folder, or rename the material.");
  }
  if (!result) return;
  const names = replace.map((file) => file.slice(result.folder.length + 1));
  return `Saved to ${result.folder}${names.length ? `\nReplaced: ${names.join(", ")}` : ""}`;
});
$("#formats").onchange = () => commit({ export: formats.filter((box) => box.checked).map((box) => box.value) });
$("#size").onchange = ({ target }) => commit({ size: Number(target.value) || null });
$("#out").value = app.out;
$("#out").oninput = showCommand;
$("#copy").onclick = async () => {
  await navigator.clipboard.writeText(command.textContent);
  $("#copy").textContent = "Copied";
};

watch(({ settings }) => {
  for (const box of formats) box.checked = settings.export.includes(box.value);
  $("#size").value = settings.size ?? "";
  showCommand();
});
