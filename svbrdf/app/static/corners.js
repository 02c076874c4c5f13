// The source picture, and the four corners over it with their loupe. clamp comes from viewer.js.
import { $, ARROWS, all, onDrag, placeAt, placeIn } from "./dom.js";
import { adjust, commit, state, watch } from "./store.js";

const MAGNIFICATION = 4;
const photo = $("#photo"), picture = $("#picture"), loupe = $("#loupe"), handles = all(".corner");

const sides = () => state.item.size.toReversed();
const share = (point) => point.map((value, axis) => value / sides()[axis]);
const pairs = (list) => [0, 2, 4, 6].map((index) => list.slice(index, index + 2));

/** In pixels. Until one is moved, a scan shows those that it chose. */
function corners() {
  const [width, height] = sides(), chosen = state.item.kind === "scan" && state.facts.corners;
  const list = state.settings.corners || chosen || [0, 0, width, 0, width, height, 0, height];
  return pairs(list).map(([x, y]) => [clamp(x, 0, width), clamp(y, 0, height)]);
}

function centreSquare() {
  const [width, height] = sides(), side = Math.min(width, height), [x, y] = [(width - side) / 2, (height - side) / 2];
  return [x, y, x + side, y, x + side, y + side, x, y + side];
}

function isConvex(points) {
  return points.every(([x, y], index) => {
    const [[ax, ay], [bx, by]] = [points[(index + 1) % 4], points[(index + 2) % 4]];
    return (ax - x) * (by - ay) - (ay - y) * (bx - ax) > 0.002 * sides()[0] * sides()[1];
  });
}

function move(index, point) {
  const moved = corners().with(index, point.map((value, axis) => Math.round(clamp(value, 0, sides()[axis]))));
  if (isConvex(moved)) adjust({ corners: moved.flat() });
  magnify(index);
}

function magnify(index) {
  const points = corners().map(share), [x, y] = points[index], context = loupe.getContext("2d"), middle = loupe.width / 2;
  const [width, height] = [photo.clientWidth * MAGNIFICATION, photo.clientHeight * MAGNIFICATION];
  context.reset();
  context.translate(middle, middle);
  context.drawImage(picture, -x * width, -y * height, width, height);
  for (const [u, v] of [points[(index + 1) % 4], points[(index + 3) % 4]]) {
    context.moveTo(0, 0);
    context.lineTo((u - x) * width, (v - y) * height);
  }
  context.strokeStyle = "#e8b465";
  context.stroke();
  context.strokeRect(-2, -2, 4, 4);
  // Towards the middle of the picture, clear of the pointer.
  const aside = (value, side) => value + ((value < 0.5 ? 1 : -1) * (middle + 10)) / side;
  placeAt(loupe, [aside(x, photo.clientWidth), aside(y, photo.clientHeight)]);
  loupe.hidden = false;
}

function release() {
  loupe.hidden = true;
  commit();
}

handles.forEach((handle, index) => {
  let grip; // from the pointer to the corner, so that a press does not move it
  onDrag(handle, (event) => {
    const pointer = placeIn(photo, event).map((value, axis) => value * sides()[axis]);
    if (event.type !== "pointerdown") return move(index, pointer.map((value, axis) => value + grip[axis]));
    grip = corners()[index].map((value, axis) => value - pointer[axis]);
    magnify(index);
  }, release);
  handle.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    move(index, corners()[index].map((value, axis) => value + ARROWS[event.key][axis] * (event.shiftKey ? 10 : 1)));
  };
  handle.onkeyup = (event) => ARROWS[event.key] && release();
});

watch(({ item, settings, facts }) => {
  if (!item) return;
  const address = `items/${item.id}/picture`;
  if (picture.getAttribute("src") !== address && document.body.classList.contains("split")) {
    picture.removeAttribute("src");
    picture.src = address;
  }
  photo.style.setProperty("--aspect", item.size[1] / item.size[0]);
  const points = corners().map(share), square = facts.corners ?? (item.kind === "material" && !settings.corners && centreSquare());
  const kept = settings.square && square ? pairs(square).map(share) : points;
  handles.forEach((handle, index) => placeAt(handle, points[index]));
  $("#outline polygon").setAttribute("points", points.join(" "));
  $("#outline path").setAttribute("d", `M0,0H1V1H0Z M${kept.join(" ")}Z`);
});
