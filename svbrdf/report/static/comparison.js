// The test report's radio buttons and sorting.

(() => {
  const filters = [...document.querySelectorAll(".filter")];
  const filtered = document.querySelectorAll(filters.map((form) => `[data-${form.id}]`).join());
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;
  let sorting = null;

  function show() {
    const chosen = filters.map((form) => [form.id, new FormData(form).get(form.id)]);
    for (const element of filtered) {
      element.hidden = chosen.some(([name, value]) => element.dataset[name]?.split(" ").includes(value) === false);
    }
    sortShownTable();
  }

  function sortShownTable() {
    const table = document.querySelector(".scores:not([hidden]) table");
    const heading = sorting && table?.tHead.rows[0].cells[sorting.column];
    if (!heading) return;
    // The first click on a figure puts the worst first: those are the ones to look at.
    const descending = (sorting.column > 0 && heading.dataset.better !== "1") !== sorting.reversed;
    const order = (a, b) => (sorting.column ? a.dataset.value - b.dataset.value || 0 : byName(a.textContent, b.textContent));
    const rows = [...table.tBodies[0].rows];
    rows.sort((a, b) => (descending ? -1 : 1) * order(a.cells[sorting.column], b.cells[sorting.column]));
    table.tBodies[0].append(...rows);
    document.getElementById("cards").append(...rows.map((row) => document.getElementById(row.dataset.card)));
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  }

  for (const heading of document.querySelectorAll(".scores thead th")) {
    heading.addEventListener("click", () => {
      const column = heading.cellIndex;
      sorting = { column, reversed: sorting?.column === column && !sorting.reversed };
      sortShownTable();
    });
  }
  for (const form of filters) form.addEventListener("input", show);
  show();
})();
