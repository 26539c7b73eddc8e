// Live: every camera, or one of them, beside the latest anomalies.

import { anomalyList } from "./anomalies.js";
import { noCameras } from "./camera.js";
import { box, el, empty, fill } from "./dom.js";
import { player } from "./player.js";
import { address } from "./server.js";

export function live(page) {
  const all = page.status.cameras.map(({ name }) => name);
  if (!all.length) return fill(page.root, noCameras());
  const source = all.includes(page.query.camera) ? page.query.camera : undefined;
  const names = source ? [source] : all;
  let latest = [];
  const charge = (name) => (id) => latest.find((anomaly) => anomaly.source === name && anomaly.track_id === id)?.title;
  const players = names.map((name) => player(name, page, names.length <= 2, charge(name)));
  const none = () => empty("No anomalies so far", "Each one appears here within seconds, once there are rules.");
  fill(
    page.root,
    names.length < all.length && el("a", { href: "#live", class: "muted" }, "← All cameras"),
    box(
      "beside",
      box(names.length > 1 ? "grid tiles" : "stack", players),
      box(
        "stack",
        box("row", el("h3", {}, "Latest anomalies"), el("a", { href: address("#review", { source }), class: "last muted" }, "Review all")),
        anomalyList(page, { source, limit: 5 }, "stack latest", none, (anomalies) => (latest = anomalies)),
      ),
    ),
  );
}
