// The one viewer that all materials of a test report share, since browsers allow few WebGL contexts.

const dialog = document.querySelector("dialog");
const rowChoice = dialog.querySelector("select");
const viewer = new Viewer(dialog.querySelector(".viewer"));
let shownCard = null;
let latestRequest = 0;

function followCount() {
  const count = document.querySelector("#count :checked").value;
  const wanted = rowChoice.value.replace(/^photos-\d+/, `photos-${count}`);
  if ([...rowChoice.options].some((option) => option.value === wanted)) rowChoice.value = wanted;
}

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
  remember({ card: card.id });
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

// The open viewer has its own entry in the history, so that Back closes it.
function followHistory() {
  const [card, last] = [document.getElementById(history.state?.card), shownCard];
  if (card) return showCard(card);
  shownCard = null;
  dialog.close();
  setTimeout(() => last?.scrollIntoView({ block: "nearest" })); // After the browser has restored its own position.
}

document.getElementById("cards").addEventListener("click", ({ target }) => {
  if (!target.matches(".open")) return;
  history.pushState(history.state, "");
  showCard(target.closest(".card"));
});
document.getElementById("count").addEventListener("input", followCount);
rowChoice.addEventListener("input", () => showCard(shownCard));
document.getElementById("previous").addEventListener("click", () => showCard(shownCard.previousElementSibling));
document.getElementById("next").addEventListener("click", () => showCard(shownCard.nextElementSibling));
document.getElementById("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => history.state?.card && history.back());
addEventListener("popstate", followHistory);
followCount();
followHistory();
