// Review: stored anomalies by time, source, level, kind and verdict.

import { anomalyList } from "./anomalies.js";
import { box, el, empty, fill, select } from "./dom.js";
import { ask, go } from "./server.js";

const FILTERS = { source: "All sources", level: "All levels", kind: "All kinds", verdict: "Any verdict" };

export async function review(page) {
  const { query } = page;
  const narrow = (name) => (value) => go("review", { ...query, [name]: value });
  const choices = await ask("filters");
  const lists = Object.entries(FILTERS).map(([name, all]) =>
    select(name, [["", all], ...Object.entries(choices[name])], query[name] ?? "", narrow(name)),
  );
  const days = Object.entries({ from: "From", to: "To" }).map(([name, label]) => {
    // A year that is still being typed is below `min`.
    const onchange = ({ target }) => target.validity.valid && narrow(name)(target.value);
    return el("label", { class: "muted" }, `${label} `, el("input", { type: "date", min: "1970-01-01", value: query[name], onchange }));
  });
  const { source, level, kind, verdict, from, to } = query;
  const search = { source, level, kind, verdict, since: from && midnight(from, 0), until: to && midnight(to, 1) };
  const none = () =>
    Object.keys(query).length
      ? empty("Nothing matches", "No stored anomaly fits these filters.")
      : empty("No anomalies so far", "A camera is checked once it has rules. Live shows how far it has learned.");
  fill(page.root, box("row filters", lists, days), anomalyList(page, search, "grid", none));
}

function midnight(day, daysLater) {
  const moment = new Date(`${day}T00:00`);
  return moment.setDate(moment.getDate() + daysLater) / 1000;
}
