// Shows the view that the address names, and keeps the server's status at hand for it.

import { counts } from "./counts.js";
import { el, fill } from "./dom.js";
import { live } from "./live.js";
import { review } from "./review.js";
import { rules } from "./rules.js";
import { sensors } from "./sensors.js";
import { ask, repeat } from "./server.js";

const VIEWS = new Map(Object.entries({ live, review, rules, counts, sensors }));
let status, leaving, listeners, sources;

/** A view gets the node to fill, its query, the status, a signal for its end, and a way to hear of each status. */
function show() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(wanted) ? wanted : "live";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  leaving?.abort();
  leaving = new AbortController();
  const own = (listeners = []);
  const root = el("div", { class: "stack" });
  fill(document.querySelector("#view"), root);
  VIEWS.get(name)({
    root,
    status,
    query: Object.fromEntries(new URLSearchParams(query)),
    signal: leaving.signal,
    onStatus(listener) {
      own.push(listener);
      listener(status);
    },
  });
}

function showProblems(problems) {
  const node = document.querySelector("#problems");
  if (node.textContent === problems.join("")) return;
  fill(node, problems.map((problem) => el("p", { class: "notice bad" }, problem)));
}

async function poll() {
  try {
    status = await ask("status");
  } catch {
    document.body.classList.add("disconnected");
    return showProblems(["Disconnected: Oddlane does not answer, so this page is out of date. Trying again…"]);
  }
  document.body.classList.remove("disconnected");
  showProblems(status.problems);
  const now = JSON.stringify([status.cameras.map((camera) => camera.name), status.networks]);
  if (now === sources) listeners.forEach((listener) => listener(status));
  else show();
  sources = now;
}

let toastTimer;
addEventListener("unhandledrejection", ({ reason }) => {
  // Inside an open dialog, since nothing else can be above one.
  const toast = document.querySelector("#toast") ?? el("p", { id: "toast", role: "alert" });
  (document.querySelector("dialog[open]") ?? document.body).append(toast);
  toast.textContent = `That did not work: ${reason.message}`;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.remove(), 8000);
});
addEventListener("hashchange", () => status && show());
repeat(new AbortController().signal, 1000, poll);
