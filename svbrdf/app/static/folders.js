// Choosing the folder to save to. A browser's own dialog would not tell the page a folder's path.
import { $, element } from "./dom.js";
import { ask } from "./server.js";

const dialog = $("#folders"), shown = $("#folders p");

async function enter(wanted) {
  const { path, parent, folders } = await ask("POST", "folders", { path: wanted });
  const row = ([textContent, target]) => element("li", {}, element("button", { type: "button", textContent, onclick: () => enter(target) }));
  shown.textContent = path;
  $("#folders ul").replaceChildren(...(parent ? [["↑ Up", parent], ...folders] : folders).map(row));
}

$("#browse").onclick = async () => {
  await enter($("#out").value);
  dialog.showModal();
};
$("#folders .primary").onclick = () => {
  $("#out").value = shown.textContent;
  $("#out").dispatchEvent(new Event("input"));
};
