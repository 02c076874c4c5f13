// The mirror ball and the grey patch, marked on the source picture: [x, y, radius] and [x, y] in its pixels.
// clamp comes from viewer.js, and parseNumber from editor.js.
import { $, ARROWS, onDrag, placeAt, placeIn, showValue } from "./dom.js";
import { notify } from "./messages.js";
import { adjust, commit, setting, state, update, watch } from "./store.js";

const MARKS = ["ball", "grey"];
const USUAL_RADIUS = 0.05; // of the picture's width
const GREY_CARD = 0.18;
const SIZING = { "+": 1, "=": 1, "-": -1 };
const photo = $("#photo");

const sides = () => state.item.size.toReversed();
const inside = (point) => point.map((value, axis) => Math.round(clamp(value, 1, sides()[axis] - 1)));
const pixelAt = (event) => inside(placeIn(photo, event).map((value, axis) => value * sides()[axis]));
/** As it is set, or else as the scan found it. */
const markOf = (name) => state.settings[name] ?? (name === "ball" ? state.facts.balls?.[0] : null);

function moved(name, place) {
  const rest = markOf(name)?.slice(2) ?? (name === "ball" ? [Math.round(USUAL_RADIUS * sides()[0])] : []);
  return setting(name, [...place, ...rest]);
}

// A click places the mark. For the ball, a drag from its centre to its rim also gives the radius.
onDrag($("#marking"), (event) => {
  const name = state.marking, place = pixelAt(event);
  if (!name) return;
  if (event.type === "pointerdown" || name === "grey") return adjust(moved(name, place));
  const [x, y] = state.settings.ball, radius = Math.round(Math.hypot(place[0] - x, place[1] - y));
  if (radius > sides()[0] / 100) adjust({ ball: [x, y, radius] });
}, () => {
  update({ marking: null });
  commit();
});

for (const name of MARKS) {
  const button = $(`#set-${name}`), handle = $(`#${name}`);
  button.onclick = ({ detail }) => {
    if (detail) return update({ marking: state.marking === name ? null : name });
    // By keyboard, the mark starts in the middle, and the arrow keys move it.
    if (!markOf(name)) commit(moved(name, inside(sides().map((side) => side / 2))));
    handle.focus();
  };
  onDrag(handle, (event) => event.type === "pointermove" && adjust(moved(name, pixelAt(event))), () => commit());
  handle.onkeydown = (event) => {
    const [x, y, radius] = markOf(name), step = event.shiftKey ? 10 : 1, arrow = ARROWS[event.key];
    if (arrow) adjust(moved(name, inside([x + step * arrow[0], y + step * arrow[1]])));
    else if (name === "ball" && SIZING[event.key]) adjust(setting(name, [x, y, Math.max(2, radius + SIZING[event.key])]));
    else return;
    event.preventDefault();
  };
  handle.onkeyup = () => commit();
}

$("#reflectance").onchange = ({ target }) => {
  const value = parseNumber(target.value.replace("%", ""), {}) / 100;
  if (value > 0 && value <= 1) return commit({ grey: [...state.settings.grey.slice(0, 2), value] });
  notify("Give the patch's reflectance in percent, such as 18.", "error");
  showValue(target, target.defaultValue);
};

let shownGrey;
watch(({ item, settings, marking }) => {
  if (!item) return;
  $("#marking").hidden = !marking;
  for (const name of MARKS) {
    const mark = markOf(name);
    $(`#set-${name}`).ariaPressed = marking === name || Boolean(settings[name]);
    $(`#${name}`).hidden = !mark;
    if (mark) placeAt($(`#${name}`), [mark[0] / sides()[0], mark[1] / sides()[1]]);
  }
  $("#ball").style.width = `${(200 * (markOf("ball")?.[2] ?? 0)) / sides()[0]}%`;
  $("#reflectance-row").hidden = !settings.grey || item.kind === "material";
  if (shownGrey !== (shownGrey = settings.grey?.[2] ?? GREY_CARD)) showValue($("#reflectance"), Number((100 * shownGrey).toPrecision(4)));
});
