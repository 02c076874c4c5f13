// The test report: sorting, and the one viewer that all materials share, since browsers allow few WebGL contexts.

const cards = document.getElementById("cards");
const countForm = document.getElementById("count");
const tables = [...document.querySelectorAll(".scores")];
let sorting = null;

function sortShownTable() {
  if (!sorting) return;
  const { column, descending } = sorting;
  const table = tables.find((each) => !each.hidden).querySelector("table");
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;
  const order = (a, b) => (column ? a.dataset.value - b.dataset.value || 0 : byName(a.textContent, b.textContent));
  const rows = [...table.tBodies[0].rows].sort((a, b) => (descending ? -1 : 1) * order(a.cells[column], b.cells[column]));
  table.tBodies[0].append(...rows);
  cards.append(...rows.map((row) => document.getElementById(row.dataset.card)));
  for (const heading of table.tHead.rows[0].cells) heading.removeAttribute("aria-sort");
  table.tHead.rows[0].cells[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const heading of document.querySelectorAll(".scores thead th")) {
  heading.addEventListener("click", () => {
    const column = heading.cellIndex;
    // The first click on a figure puts the worst first: those are the ones to look at.
    sorting = { column, descending: sorting?.column === column ? !sorting.descending : column > 0 };
    sortShownTable();
  });
}

const dialog = document.querySelector("dialog");
const rowChoice = dialog.querySelector("select");
const viewer = new Viewer(dialog.querySelector(".viewer"));
let shownCard = null;
let latestRequest = 0;

countForm.addEventListener("input", ({ target }) => {
  for (const table of tables) table.hidden = table.dataset.count !== target.value;
  rowChoice.value = `photos-${target.value}`;
  sortShownTable();
});

// Each script hangs its maps on its own element, so they are freed when the viewer moves on.
function loadPacked(source) {
  return new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: source });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.packed) resolve(script.packed);
      else reject(new Error(`Cannot load ${source}. Keep index.html together with the folders beside it.`));
    };
    document.head.append(script);
  });
}

async function showCard(card) {
  const request = ++latestRequest;
  shownCard = card;
  viewer.root.dataset.state = "loading";
  dialog.querySelector("h2").textContent = card.querySelector("h3").textContent;
  dialog.querySelectorAll("figcaption")[1].textContent = rowChoice.selectedOptions[0].textContent;
  document.getElementById("previous").disabled = !card.previousElementSibling;
  document.getElementById("next").disabled = !card.nextElementSibling;
  if (!dialog.open) dialog.showModal();
  try {
    const materials = await Promise.all(["truth", rowChoice.value].map((row) => loadPacked(`${card.dataset.assets}/${row}.js`)));
    if (request === latestRequest) await viewer.show(materials);
  } catch (error) {
    if (request === latestRequest) viewer.fail(error);
  }
}

cards.addEventListener("click", ({ target }) => target.matches(".open") && showCard(target.closest(".card")));
rowChoice.addEventListener("input", () => showCard(shownCard));
document.getElementById("previous").addEventListener("click", () => showCard(shownCard.previousElementSibling));
document.getElementById("next").addEventListener("click", () => showCard(shownCard.nextElementSibling));
document.getElementById("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => shownCard.scrollIntoView({ block: "nearest" }));
