// Choosing a saved rig: the lamps' directions that an earlier scan left as an .lp file.
import { $, element } from "./dom.js";
import { ask } from "./server.js";
import { attachmentName, commit, setting, state, watch } from "./store.js";

const dialog = $("#rigs");

/** The material gets a copy, which outlives the scan that it came from. */
async function use(file) {
  const name = attachmentName(".lp");
  await ask("PUT", `items/${state.item.id}/attachments/${name}`, file);
  commit(setting("lamps", name));
}

$("#set-lamps").onclick = async () => {
  const rigs = (await ask("GET", "rigs")).filter(({ id }) => id !== state.item.id);
  const row = ({ id, name }) => element("li", {}, element("button", { textContent: name, onclick: () => ask("GET", `items/${id}/rig`).then(use) }));
  $("#rigs ul").replaceChildren(...rigs.map(row));
  dialog.showModal();
};
$("#rig-from-file").onclick = () => $("#rig-file").click();
$("#rig-file").onchange = ({ target }) => target.files.length && use(target.files[0]).finally(() => (target.value = ""));

watch(({ settings }) => ($("#set-lamps").ariaPressed = Boolean(settings.lamps)));
