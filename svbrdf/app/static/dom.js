// Finding and making elements. Text goes in only as textContent, so a file's name is never read as markup.

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const $ = (selector) => document.querySelector(selector);
export const all = (selector) => [...document.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A text box keeps what it stands for as its defaultValue, which tells that from what is being typed. */
export function showValue(box, value) {
  box.value = box.defaultValue = value;
}

/** The pointer's place in `target`, in 0..1 from its top left. */
export function placeIn(target, event) {
  const box = target.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
}

export function placeAt(target, [x, y]) {
  Object.assign(target.style, { left: `${100 * x}%`, top: `${100 * y}%` });
}

/** Calls `move` from the press on, and `end` at the release. */
export function onDrag(target, move, end) {
  target.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    target.setPointerCapture(event.pointerId);
    move(event);
  });
  target.addEventListener("pointermove", (event) => target.hasPointerCapture(event.pointerId) && move(event));
  target.addEventListener("lostpointercapture", end);
}
