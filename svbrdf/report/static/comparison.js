// The test report's radio buttons and sorting. Both are kept in the history, so that Back and Reload find them again.

const remember = (changes) => history.replaceState({ ...history.state, ...changes }, "");

(() => {
  const filters = [...document.querySelectorAll(".filter")];
  const filtered = document.querySelectorAll(filters.map((form) => `[data-${form.id}]`).join());
  const cards = document.getElementById("cards");
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;
  let sorting = history.state?.sorting;

  const choices = () => filters.map((form) => [form.id, new FormData(form).get(form.id)]);
  const save = () => remember({ choices: choices(), sorting });

  function show() {
    const chosen = choices();
    for (const element of filtered) {
      element.hidden = chosen.some(([name, value]) => element.dataset[name]?.split(" ").includes(value) === false);
    }
    // The chosen figure may not exist for this number of photos.
    const gone = document.querySelector(".filter label[hidden] :checked");
    if (gone) gone.form.querySelector("label:not([hidden]) input").click();
    else sortShownTable();
  }

  function sortShownTable() {
    const table = document.querySelector(".scores:not([hidden]) table");
    const heading = sorting && table.querySelector(`[data-sort="${sorting.by}"]`);
    if (!heading) return;
    const column = heading.cellIndex;
    // The first click on a figure puts the worst first: those are the ones to look at.
    const sign = (column > 0 && heading.dataset.better !== "1") !== sorting.reversed ? -1 : 1;
    const byValue = (a, b) => !a - !b || sign * (a - b) || 0; // A missing value goes last.
    const order = (a, b) => (column ? byValue(a.dataset.value, b.dataset.value) : sign * byName(a.textContent, b.textContent));
    const rows = [...table.tBodies[0].rows].sort((a, b) => order(a.cells[column], b.cells[column]));
    table.tBodies[0].append(...rows);
    cards.append(...rows.map((row) => document.getElementById(row.dataset.card)));
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
  }

  /** Make a change that resizes or reorders the cards, and scroll so that the one being read stays in place. */
  function keepingPlace(change) {
    const line = cards.previousElementSibling.getBoundingClientRect().bottom; // of the bar that sticks above them
    const card = line < innerHeight / 3 && [...cards.children].find((each) => each.getBoundingClientRect().bottom > line);
    if (!card) return change();
    const before = card.getBoundingClientRect();
    change();
    const after = card.getBoundingClientRect();
    const passed = Math.max(0, (line - before.top) / before.height);
    scrollBy(0, after.top - before.top + passed * (after.height - before.height));
  }

  for (const heading of document.querySelectorAll("[data-sort]")) {
    heading.addEventListener("click", () => {
      const by = heading.dataset.sort;
      sorting = { by, reversed: sorting?.by === by && !sorting.reversed };
      sortShownTable();
      save();
    });
  }
  for (const form of filters) {
    form.addEventListener("input", () => {
      keepingPlace(show);
      save();
    });
  }
  // A link within the page, or Back within it, leads to another entry of the history.
  addEventListener("popstate", save);
  for (const [name, value] of history.state?.choices ?? []) {
    const buttons = document.getElementById(name)?.elements[name];
    if (buttons?.length) buttons.value = value;
  }
  show();
})();
