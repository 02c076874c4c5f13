// The edits beside the viewer, and the `svbrdf edit` command that makes them. The markup is in templates/viewer.html.
"use strict";

const METRES = { m: 1, cm: 0.01, mm: 0.001, in: 0.0254, ft: 0.3048 };

/** What was typed, with a point or a comma and one of `units`; NaN if it is anything else. */
function parseNumber(text, units) {
  const [, digits, unit] = text.trim().toLowerCase().replace("−", "-").match(/^([-+]?[\d.,]+(?:e[-+]?\d+)?)\s*([a-z]*)$/) ?? [];
  // 1,500 is one and a half to some, and fifteen hundred to others.
  if (!digits || /^[-+]?[1-9]\d*,\d{3}$/.test(digits)) return NaN;
  return Number((Number(digits.replace(",", ".")) * (unit ? units[unit] : 1)).toPrecision(10));
}

class Editor {
  constructor(form, viewer) {
    this.form = form;
    this.viewer = viewer;
    this.command = form.querySelector(".editor-command");
    this.fields = [...form.querySelectorAll("[type=text]")];
    this.reset();
    form.addEventListener("input", ({ target }) => this.read(target));
    for (const type of ["focusin", "change"]) form.addEventListener(type, () => (this.settled = { ...this.edits }));
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("reset", () => this.reset());
    form.elements.copy.addEventListener("click", () => this.copy());
    this.update();
  }

  reset() {
    this.edits = { ...UNEDITED, width: null };
    this.settled = { ...this.edits }; // as they were before the typing began
    for (const field of this.fields) this.complain(field, false);
    setTimeout(() => this.update()); // The form resets its controls after its event.
  }

  read(control) {
    const name = control.dataset.edit;
    if (control.type === "radio") this.edits[control.name] = control.value;
    else if (control.name === "even") this.edits.even = control.checked;
    else if (name) {
      const field = this.fields.find((each) => each.dataset.edit === name);
      const cleared = !control.value.trim() && name === "width";
      const value = cleared ? null : parseNumber(control.value, name === "width" ? METRES : {});
      const valid = cleared || (value >= Number(field.dataset.min) && value <= Number(field.dataset.max));
      // Typing 150 passes through 15, which must not stay behind.
      this.edits[name] = valid ? value : this.settled[name];
      this.complain(field, !valid);
      for (const other of this.form.querySelectorAll(`[data-edit=${name}]`)) {
        if (other !== control) other.value = this.edits[name];
      }
    }
    this.update();
  }

  complain(field, wrong) {
    field.setCustomValidity(wrong ? field.dataset.help : "");
    field.parentElement.querySelector("small").textContent = field.validationMessage;
  }

  update() {
    const options = Object.entries(this.edits)
      .filter(([name, value]) => value !== (UNEDITED[name] ?? null))
      .map(([name, value]) => (value === true ? `--${name}` : `--${name} ${value}`));
    const unbroken = (textContent) => Object.assign(document.createElement("span"), { textContent });
    this.command.replaceChildren(this.command.dataset.start, ...options.flatMap((option) => [" ", unbroken(option)]));
    this.form.elements.copy.textContent = "Copy";
    this.form.elements.copy.disabled = !this.form.checkValidity();
    this.viewer.edits = this.form.elements.before.checked ? UNEDITED : this.edits;
    this.viewer.requestDraw();
  }

  async copy() {
    getSelection().selectAllChildren(this.command);
    try {
      await navigator.clipboard.writeText(this.command.textContent);
      this.form.elements.copy.textContent = "Copied";
    } catch {
      this.form.elements.copy.textContent = "Selected: press Ctrl+C";
    }
  }
}
