// Requests to the app. Their addresses are relative, so each carries the page's token.

export class Unreachable extends Error {}
/** The material is no longer on the shelf. */
export class Gone extends Error {}

/** `body` is a file, or anything that JSON can hold. A refusal is thrown, with the app's own words. */
export async function ask(method, path, body, options = {}) {
  let response;
  try {
    response = await fetch(path, { method, body: body instanceof Blob ? body : JSON.stringify(body), ...options });
  } catch (error) {
    if (error.name === "AbortError") throw error;
  }
  if (!response || response.status === 403) {
    throw new Unreachable("The app does not answer. Start `svbrdf app` again, and open the address that it prints.");
  }
  if (response.ok) return response.headers.get("content-type") === "application/json" ? response.json() : response.blob();
  if (response.status === 410) throw new Gone((await response.json()).error);
  throw new Error(response.status === 400 ? (await response.json()).error : "A fault in svbrdf: its terminal has the details.");
}

/** Start a job, and follow it in `activity`. Gives its last report, or null if it was cancelled or is no longer followed. */
export async function runJob(path, body, activity, { outlivesPage = false } = {}) {
  const { job } = await ask("POST", path, body);
  const cancel = () => ask("DELETE", `jobs/${job}`, undefined, { keepalive: true }).catch(() => {});
  if (activity.signal.aborted) cancel();
  activity.signal.addEventListener("abort", cancel);
  if (!outlivesPage) addEventListener("pagehide", cancel);
  try {
    while (!activity.ended) {
      const report = await ask("GET", `jobs/${job}`);
      if (report.state === "failed") throw new Error(report.error);
      if (report.state !== "running") return report.state === "done" ? report : null;
      activity.show(report.step, report.part);
    }
    return null;
  } finally {
    removeEventListener("pagehide", cancel);
  }
}
