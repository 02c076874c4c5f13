// Sliders, choices and boxes, each tied to one setting by its data attribute. parseNumber and METRES come from editor.js.
import { $, all, showValue } from "./dom.js";
import { notify } from "./messages.js";
import { adjust, app, commit, pick, setting, state, update, valueOf, watch } from "./store.js";

const limitsOf = ({ dataset }) => dataset.limits.split(",").map(Number);

for (const row of all("[data-slider]")) {
  const { slider: name, end } = row.dataset, [label, slider, field] = row.children, limits = limitsOf(row);
  // With an `end`, the slider sets that end of a range, and pushes the other along.
  const range = (value) => (valueOf(name) ?? limits).map((each) => [Math.max, Math.min][end](each, value)).with(end, value);
  const change = (value) => setting(name, end ? range(value) : value), current = () => (end ? valueOf(name)?.[end] : valueOf(name));
  const reset = () => commit(setting(name, app.defaults[name]));
  slider.oninput = () => adjust(change(slider.valueAsNumber));
  slider.onchange = () => commit();
  slider.ondblclick = reset;
  field.onchange = () => {
    const value = parseNumber(field.value, {});
    if (!field.value.trim()) reset();
    else if (value >= limits[0] && value <= limits[1]) commit(change(value));
    else notify(`${label.textContent}: give a number from ${limits.join(" to ")}.`, "error");
    showValue(field, current() ?? "");
  };
  let shown = null;
  watch(() => {
    // Otherwise a preview that arrives would wipe what is being typed.
    if (shown === (shown = current())) return;
    showValue(field, shown ?? "");
    slider.value = shown ?? limits[end];
    row.classList.toggle("changed", valueOf(name) !== app.defaults[name]);
  });
}

for (const input of all("[data-choice] input")) {
  const { name, value } = input, isNumber = typeof app.defaults[name] === "number";
  input.onchange = () => commit(setting(name, isNumber ? Number(value) : value));
  watch(() => (input.checked = String(valueOf(name)) === value));
}

for (const field of all("[data-length]")) {
  const name = field.dataset.length, [lowest, highest] = limitsOf(field);
  field.onchange = () => {
    const metres = field.value.trim() ? parseNumber(field.value, METRES) : null;
    if (metres === null || (metres >= lowest && metres <= highest)) commit(setting(name, metres));
    else notify("Give a width such as 0.5 m, 50 cm or 20 in.", "error");
    showValue(field, field.defaultValue);
  };
  let shown;
  watch(({ settings }) => shown !== (shown = settings[name]) && showValue(field, shown ? `${shown} m` : ""));
}

for (const button of all("[data-unset]")) {
  button.onclick = () => commit({ [button.dataset.unset]: null });
  watch(({ settings }) => (button.disabled = settings[button.dataset.unset] === null));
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
$("#reset").onclick = () => commit({ ...pick(app.defaults, app.previewed), ...pick(state.settings, app.framing[state.item.kind]) });
watch(({ before, settings, facts }) => {
  const kept = facts.kept?.map((share) => `${Math.round(100 * share)}%`);
  $("#kept").hidden = !kept || !settings.tileable;
  $("#kept").textContent = kept ? `The tile spans ${kept[0]} of the width and ${kept[1]} of the height.` : "";
  $("#before").ariaPressed = before;
  $("#badge").hidden = !before;
});
