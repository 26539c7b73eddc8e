// Sensors: a network's latest window, and its nodes' health over the last ones.

import { anomalyList } from "./anomalies.js";
import { box, clock, count, drawing, el, empty, fill, muted, select } from "./dom.js";
import { ask, go } from "./server.js";

export function sensors(page) {
  const { networks } = page.status;
  if (!networks.length) {
    const how = "They appear in oddlane serve when the sensor worker has judged their first window.";
    return fill(page.root, empty("No sensor networks", how));
  }
  const network = networks.includes(page.query.network) ? page.query.network : networks[0];
  const chooser = select("Network", networks.map((name) => [name, name]), network, (name) => go("sensors", { network: name }));
  const content = box("stack");
  const none = () => empty("No anomalies so far", "A node that stops agreeing with the others appears here.");
  fill(
    page.root,
    box("row", networks.length > 1 ? chooser : el("h1", {}, network)),
    content,
    el("h3", {}, "Latest anomalies"),
    anomalyList(page, { source: network, limit: 6 }, "grid", none),
  );

  let changed, shown;
  page.onStatus(async (status) => {
    if (changed === (changed = status.changed)) return;
    const { window, drawings } = await ask("sensors", { network });
    if (!window) return fill(content, empty("No windows", "This network has sent nothing within the time that history is kept."));
    if (shown === (shown = window.end)) return;
    fill(
      content,
      muted(`${count(window.nodes.length, "node")} reported from ${clock(window.start)} to ${clock(window.end)}`),
      drawing(drawings.window),
      box("card stack", el("h3", {}, "Node health"), drawing(drawings.health)),
    );
  });
}
