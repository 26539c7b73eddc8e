// What several views say about a camera.

import { badge, box, count, el, empty, muted, select } from "./dom.js";
import { go } from "./server.js";

export const HEALTH = {
  live: { title: "Live", tone: "good" },
  connecting: { title: "Connecting", words: "Waiting for the first picture." },
  ended: { title: "Ended", words: "The recording has been played to its end." },
  offline: { title: "Offline", tone: "bad", words: "Nothing arrives from the camera. Scoring is suspended." },
  frozen: { title: "Frozen", tone: "bad", words: "The picture has stopped changing. Scoring is suspended." },
  covered: { title: "Covered", tone: "bad", words: "Nothing can be seen in the picture. Scoring is suspended." },
  moved: { title: "Moved", tone: "bad", words: "Scoring is suspended until the camera is turned back." },
};

export const noCameras = () => empty("No cameras yet", "A camera appears here when its first tracks arrive.");

/** The camera that a view is about: the one in the address, or the last one looked at, or the first. */
export function chosenCamera({ status, query }) {
  const name = query.camera ?? sessionStorage.camera;
  const camera = status.cameras.find((each) => each.name === name) ?? status.cameras[0];
  if (camera) sessionStorage.camera = camera.name;
  return camera;
}

export function cameraHeading(view, { status, query }, camera, ...controls) {
  const names = status.cameras.map(({ name }) => [name, name]);
  const chooser = select("Camera", names, camera.name, (name) => go(view, { ...query, camera: name }));
  return box("row", names.length > 1 ? chooser : el("h1", {}, camera.name), box("row last", controls));
}

/** How far learning has come, or nothing once the rules have settled. */
export function learningProgress({ rules, learning }) {
  if (rules && !rules.basis.provisional && !learning?.needed) return null;
  let [title, words] = ["Learning", "Nothing is checked yet."];
  if (rules?.basis.provisional) [title, words] = ["Provisional rules", `They rest on ${count(rules.basis.vehicles, "vehicle")}.`];
  else if (rules) [title, words] = ["Learning again", "The present rules stay in use."];
  if (!learning) {
    const cure = rules ? "" : " Mine rules with oddlane mine, then publish them with oddlane rules publish.";
    return box("row", badge(rules ? title : "No rules", "warn"), muted(words + cure));
  }
  const { seen, needed, busy, note } = learning;
  const next = busy ? "Mining now…" : needed ? `${seen} of the ${needed} vehicles needed for the next step have been seen.` : "";
  return box(
    "stack tight",
    box("row", badge(title, "warn"), muted(`${words} ${next} ${note ?? ""}`)),
    el("progress", { max: needed || 1, value: busy ? null : seen, "aria-label": "Vehicles seen" }),
  );
}
