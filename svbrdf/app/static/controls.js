// Sliders, choices and boxes, each tied to one setting by its data attribute. parseNumber comes from editor.js.
import { $, all, element, showValue } from "./dom.js";
import { notify } from "./messages.js";
import { adjust, app, commit, pick, state, update, watch } from "./store.js";

const numbers = (text) => text.split(",").map(Number);

for (const row of all("[data-slider]")) {
  const { slider: name, label } = row.dataset;
  const [[min, max, step], [lowest, highest]] = [row.dataset.range, row.dataset.limits].map(numbers);
  const slider = element("input", { type: "range", id: `slide-${name}`, min, max, step });
  const field = element("input", { type: "text", className: "number", name, ariaLabel: `${label}, as a number` });
  row.append(element("label", { textContent: label, htmlFor: slider.id }), slider, field);
  slider.oninput = () => adjust({ [name]: slider.valueAsNumber });
  slider.onchange = () => commit();
  slider.ondblclick = () => commit(pick(app.defaults, [name]));
  field.onchange = () => {
    const value = parseNumber(field.value, {});
    if (value >= lowest && value <= highest) commit({ [name]: value });
    else notify(`${label}: give a number from ${lowest} to ${highest}.`, "error");
    showValue(field, state.settings[name]);
  };
  let shown = null;
  watch(({ settings }) => {
    // Otherwise a preview that arrives would wipe what is being typed.
    if (shown !== settings[name]) showValue(field, (slider.value = shown = settings[name]));
    row.classList.toggle("changed", shown !== app.defaults[name]);
  });
}

for (const row of all("[data-choice]")) {
  const { choice: name, label } = row.dataset, isNumber = typeof app.defaults[name] === "number";
  const options = row.dataset.options.split(",").map((option) => {
    const [value, textContent] = option.split(":");
    const input = element("input", { type: "radio", name, value });
    // The commands refuse a direction for a flash.
    const also = ["flash", "phone"].includes(value) ? { light_from: null } : {};
    input.onchange = () => commit({ [name]: isNumber ? Number(value) : value, ...also });
    watch(({ settings }) => (input.checked = String(settings[name]) === value));
    return element("label", {}, input, element("span", { textContent }));
  });
  row.append(label, element("span", { className: "choice", role: "radiogroup", ariaLabel: label }, ...options));
}

for (const box of all("[data-setting]")) {
  box.onchange = () => commit({ [box.dataset.setting]: box.checked });
  watch(({ settings }) => (box.checked = settings[box.dataset.setting]));
}

$("[data-setting=tileable]").addEventListener("change", ({ target }) => {
  if ($(".viewer [name=tile]").checked !== target.checked) $(".viewer [name=tile]").click();
});
$("#sharp").onchange = ({ target }) => update({ sharp: target.checked });
$("#before").onclick = () => update({ before: !state.before });
$("#reset").onclick = () =>
  commit({ ...app.defaults, ...pick(state.settings, [...app.framing[state.item.kind], "width", "size", "export"]) });
watch(({ before }) => {
  $("#before").ariaPressed = before;
  $("#badge").hidden = !before;
});
