// Dropped and chosen files go to the app, which copies them to the shelf.
import { $ } from "./dom.js";
import { Activity, clearNotices, notify } from "./messages.js";
import { ask } from "./server.js";
import { refreshShelf } from "./shelf.js";
import { app, flush, open, state } from "./store.js";

/** `work` is given the Activity, and returns the app's answer. */
async function bring(title, work) {
  clearNotices();
  const activity = new Activity(title);
  try {
    const { items, problems } = await work(activity);
    if (activity.signal.aborted) await Promise.all(items.map(({ id }) => ask("DELETE", `items/${id}`)));
    else if (items.length) open(items[0]);
    if (problems.length) notify(problems.join("\n"), "error");
    await refreshShelf();
  } catch (error) {
    if (!activity.signal.aborted) notify(error.message, "error");
  } finally {
    activity.end();
  }
}

/** `files` are [name with its folders, File]. `options` may name a material to add them to. */
async function upload(files, activity, options = {}) {
  const total = files.reduce((sum, [, file]) => sum + file.size, 0), { bytes, files: most } = app.limits;
  if (!files.length) throw new Error("There are no files in what you brought.");
  if (total > bytes || files.length > most) {
    throw new Error(`That is too much: the app takes ${bytes / 2 ** 30} GiB and ${most} files at once.`);
  }
  const path = `uploads/${(await ask("POST", "uploads", options)).upload}`;
  try {
    let sent = 0;
    for (const [name, file] of files) {
      await ask("PUT", `${path}?${new URLSearchParams({ name })}`, file, { signal: activity.signal });
      activity.show("", (sent += file.size) / total);
    }
  } catch (error) {
    await ask("DELETE", path).catch(() => {});
    throw error;
  }
  activity.show("", null);
  return ask("POST", path, options);
}

const isShown = (name) => !name.split("/").some((part) => part.startsWith("."));

/** Stops a little past the limit, so that a huge folder is refused quickly. */
async function collect(entry, files) {
  if (files.length > app.limits.files || !isShown(entry.name)) return;
  if (entry.isFile) return files.push([entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]);
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const child of batch) await collect(child, files);
  }
}

function bringFiles(list, options) {
  const files = [...list].map((file) => [file.webkitRelativePath || file.name, file]).filter(([name]) => isShown(name));
  return bring("Reading", (activity) => flush().then(() => upload(files, activity, options)));
}

for (const [button, input] of [["#pick", "#files"], ["#pick-folder", "#folder"], ["#add", "#more"]]) {
  $(button).onclick = () => $(input).click();
  $(input).onchange = ({ target }) => {
    if (target.files.length) bringFiles(target.files, input === "#more" ? { adding_to: state.item.id } : {});
    target.value = "";
  };
}
$("#example").onclick = () => bring("Rendering an example", () => ask("POST", "example"));

addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && bringFiles(clipboardData.files));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  // Only an entry can show what a folder holds.
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return bringFiles(event.dataTransfer.files);
  bring("Reading", async (activity) => {
    const files = [];
    for (const entry of entries) await collect(entry, files);
    return upload(files, activity);
  });
});
