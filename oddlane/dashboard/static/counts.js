// Counts: turning movements, volumes and the phase timeline of one camera.

import { cameraHeading, chosenCamera, noCameras } from "./camera.js";
import { box, clock, dateField, drawing, el, empty, figure, fill, key, midnight, muted, select } from "./dom.js";
import { address, ask, go, repeat } from "./server.js";

const PERIODS = [["900", "Last 15 minutes"], ["3600", "Last hour"], ["86400", "Last day"], ["604800", "Last week"], ["2592000", "Last 30 days"]];

export function counts(page) {
  const camera = chosenCamera(page);
  if (!camera) return fill(page.root, noCameras());
  const { since, until, seconds = "3600" } = page.query;
  const query = { camera: camera.name, ...(since ? { since, until } : { seconds }) };
  const show = (span) => go("counts", { camera: camera.name, ...span });
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const period = select("Period", since ? [["", "One day"], ...PERIODS] : PERIODS, query.seconds, (seconds) => show({ seconds }));
  const day = dateField("Day", "date", since, (since) => show(since && { since, until: midnight(since, 1) }));
  const download = el("a", { class: "button", href: address("api/counts.csv", { ...query, zone }) }, "Export CSV");
  const content = box("stack");
  fill(page.root, cameraHeading("counts", page, camera, period, day, download), content);
  repeat(page.signal, 10000, async () => fill(content, draw(await ask("counts", { ...query, zone }))));
}

function draw({ since, until, movements, unknown, gaps, drawings }) {
  const known = Object.values(movements).reduce((sum, vehicles) => sum + vehicles, 0);
  const watched = until - since - gaps.reduce((sum, [start, end]) => sum + end - start, 0);
  const card = (title, ...content) => box("card stack", el("h3", {}, title), content);
  return [
    muted(`${clock(since)} to ${clock(until)}`),
    box(
      "figures",
      figure((known + unknown).toLocaleString(), "vehicles"),
      figure(watched < 60 ? "–" : Math.round(((known + unknown) * 3600) / watched).toLocaleString(), "an hour while watched"),
      figure(unknown.toLocaleString(), "with no known movement"),
      figure(`${Math.round((100 * watched) / (until - since))}%`, "of the time watched"),
    ),
    box(
      "halves",
      card("Turning movements", drawings.turns ? drawing(drawings.turns) : empty("Still learning", "Movements are counted once the camera has rules.")),
      box(
        "stack",
        drawings.table && card("From arm to arm", drawing(drawings.table)),
        card("Volume", drawing(drawings.volumes), box("legend", el("span", {}, key("var(--c0)"), "vehicles"), el("span", {}, key("var(--line)"), "not watched"))),
      ),
    ),
    card("Signal phases", drawings.timeline ? drawing(drawings.timeline) : empty("No phases in this period", "The junction has no signal, or its phases have not been learned yet.")),
  ];
}
