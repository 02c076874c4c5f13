// Notices and progress, at the foot of the window.
import { $, all, element } from "./dom.js";

const MOST_NOTICES = 3;

/** `kind` is "error", "good" or "note". It stays until it is closed. */
export function notify(text, kind = "note") {
  const older = all(".notice").filter((notice) => notice.firstChild.textContent !== text).slice(1 - MOST_NOTICES);
  for (const notice of all(".notice")) if (!older.includes(notice)) notice.remove();
  const close = element("button", { textContent: "OK", onclick: () => notice.remove() });
  const notice = element("div", { className: `message notice ${kind}`, role: "alert" }, element("p", { textContent: text }), close);
  $("#messages").prepend(notice);
  return notice;
}

export function clearNotices() {
  for (const notice of all(".notice")) notice.remove();
}

/** A progress bar. Its Cancel button aborts `signal`. */
export class Activity {
  constructor(title) {
    this.title = title;
    this.controller = new AbortController();
    this.signal = this.controller.signal;
    this.label = element("p", { textContent: `${title}…` });
    this.bar = element("progress");
    this.button = element("button", { textContent: "Cancel", onclick: () => this.cancel() });
    this.root = element("div", { className: "message activity", role: "status" }, this.label, this.bar, this.button);
    $("#messages").append(this.root);
  }

  /** `part` is null where it is not known. */
  show(step, part) {
    if (this.signal.aborted) return;
    const what = step && step !== this.title ? `${this.title}: ${step.toLowerCase()}` : this.title;
    this.label.textContent = part ? `${what}, ${Math.round(100 * part)}%` : `${what}…`;
    if (part) this.bar.value = part;
    else this.bar.removeAttribute("value");
  }

  cancel() {
    this.label.textContent = "Stopping…";
    this.button.disabled = true;
    this.controller.abort();
  }

  end() {
    this.ended = true;
    this.root.remove();
  }
}
