// Review: stored anomalies by time, source, level, kind and verdict.

import { activity } from "./activity.js";
import { anomalyList } from "./anomalies.js";
import { box, dateField, el, empty, fill, select } from "./dom.js";
import { ask, go } from "./server.js";

const FILTERS = { source: "All sources", level: "All levels", kind: "All kinds", verdict: "Any verdict" };

export async function review(page) {
  const { source, level, kind, verdict, since, until } = page.query;
  const filter = { source, level, kind, verdict, since, until };
  const isFiltered = Object.values(filter).some(Boolean);
  const narrow = (change) => go("review", { ...filter, ...change });
  const choices = await ask("filters");
  const lists = Object.entries(FILTERS).map(([name, all]) =>
    select(name, [["", all], ...Object.entries(choices[name])], filter[name] ?? "", (value) => narrow({ [name]: value })),
  );
  const times = Object.entries({ since: "From", until: "To" }).map(([name, label]) =>
    dateField(label, "datetime-local", filter[name], (seconds) => narrow({ [name]: seconds })),
  );
  const none = () =>
    isFiltered
      ? empty("Nothing matches", "No stored anomaly fits these filters.")
      : empty("No anomalies so far", "A camera is checked once it has rules. Live shows how far it has learned.");
  fill(
    page.root,
    box("row filters", lists, times, isFiltered && el("a", { href: "#review", class: "muted" }, "Clear")),
    activity(page, filter, narrow),
    anomalyList(page, filter, "grid", none),
  );
}
