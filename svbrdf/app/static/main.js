// Each module ties its own part of the page to the store. This one opens the first material.
import { notify } from "./messages.js";
import { app, open } from "./store.js";
import "./layout.js";
import "./shelf.js";
import "./bring.js";
import "./controls.js";
import "./corners.js";
import "./light.js";
import "./marks.js";
import "./rigs.js";
import "./scan.js";
import "./brush.js";
import "./regions.js";
import "./export.js";
import "./folders.js";
import "./preview.js";
import "./keys.js";

addEventListener("unhandledrejection", ({ reason }) => notify(reason.message, "error"));

const [id, step] = location.hash.slice(1).split("/");
const item = app.items.find((each) => each.id === (id || app.given.items[0]?.id));
open(item ?? null, ["frame", "finish", "export"].includes(step) ? step : undefined);
const problems = [...(id ? [] : app.given.problems), ...app.problems];
if (problems.length) notify(problems.join("\n"), "error");
document.body.dataset.ready = "";
