// The edits beside the viewer, and the `svbrdf edit` command that makes them. The markup is in templates/viewer.html.
"use strict";

class Editor {
  constructor(form, viewer) {
    this.form = form;
    this.viewer = viewer;
    this.command = form.querySelector(".editor-command");
    this.edits = { ...UNEDITED, width: null };
    form.addEventListener("input", ({ target }) => this.read(target));
    // A number that cannot be used is put back when the user leaves it.
    form.addEventListener("change", () => this.showNumbers());
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("reset", () => {
      this.edits = { ...UNEDITED, width: null };
      setTimeout(() => this.update()); // The controls are reset after this event.
    });
    form.elements.copy.addEventListener("click", () => this.copy());
    this.update();
  }

  read(control) {
    const name = control.dataset.edit ?? control.name;
    if (control.type === "radio") this.edits[name] = control.value;
    else if (name === "even") this.edits.even = control.checked;
    else if (name in this.edits && control.validity.valid) {
      this.edits[name] = control.value === "" ? null : control.valueAsNumber;
      this.showNumbers(control);
    }
    this.update();
  }

  showNumbers(except) {
    for (const control of this.form.querySelectorAll("[data-edit]")) {
      if (control !== except) control.value = this.edits[control.dataset.edit] ?? "";
    }
  }

  update() {
    const options = Object.entries(this.edits)
      .filter(([name, value]) => value !== (UNEDITED[name] ?? null))
      .map(([name, value]) => (value === true ? `--${name}` : `--${name} ${value}`));
    const unbroken = (textContent) => Object.assign(document.createElement("span"), { textContent });
    this.command.replaceChildren(this.command.dataset.start, ...options.flatMap((option) => [" ", unbroken(option)]));
    this.form.elements.copy.textContent = "Copy";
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
