// The bars above the review list: anomalies by hour or by day. A click on one narrows the list to it.

import { box, count, el, fill, isDate, key, midnight, muted } from "./dom.js";
import { ask } from "./server.js";

const HOUR = 3600;
const MOST_DAYS = 92;
const MOST_DAYS_BY_HOUR = 3;
const FRESH_MS = 5000;
const VERDICTS = { unreviewed: "var(--c0)", confirmed: "var(--bad)", fine: "var(--good)" };

/** The bars cover whole days: those of `since` to `until`, or else all that have anomalies. */
export function activity({ onStatus }, filter, narrow) {
  const node = box("card stack tight");
  const { since, until } = filter;
  const days = { since: since && midnight(since), until: until && midnight(until - 1, 1) };
  let [changed, askedAt] = [undefined, 0];

  function draw(hours) {
    node.hidden = !hours.length;
    if (node.hidden) return;
    const end = days.until || midnight(hours.at(-1)[0], 1);
    const earliest = midnight(end, -MOST_DAYS);
    const [first] = hours.find(([hour]) => hour >= earliest) ?? hours.at(-1);
    const start = Math.max(days.since || midnight(first), earliest);
    const daily = end > midnight(start, MOST_DAYS_BY_HOUR);
    const bars = [];
    for (let from = start; from < end; from = bars.at(-1).until) {
      const to = daily ? midnight(from, 1) : Math.floor(from / HOUR + 1) * HOUR;
      bars.push({ since: from, until: to, hours: hours.filter(([hour]) => from <= hour && hour < to) });
    }
    const peak = Math.max(1, ...bars.map((bar) => total(bar.hours)));
    const shown = bars.flatMap((bar) => bar.hours);
    const tally = ([verdict, colour]) => el("span", {}, key(colour), `${total(shown, verdict).toLocaleString()} ${verdict}`);
    const label = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: daily ? undefined : "short" });
    fill(
      node,
      box("row", el("h3", {}, daily ? "By day" : "By hour"), box("legend last", Object.entries(VERDICTS).map(tally))),
      box("bars", bars.map((bar) => drawBar(bar, peak, label(bar.since)))),
      box("row", muted(label(start)), box("last", muted(label(daily ? end - 1 : end)))),
    );
  }

  function drawBar(bar, peak, when) {
    const title = `${when}: ${count(total(bar.hours), "anomaly", "anomalies")}`;
    const outside = bar.until <= (since ?? -Infinity) || bar.since >= (until ?? Infinity);
    const part = ([verdict, colour]) =>
      total(bar.hours, verdict) && el("i", { style: `height: ${(100 * total(bar.hours, verdict)) / peak}%; background: ${colour}` });
    const attributes = { title, "aria-label": title, class: outside && "outside", disabled: !bar.hours.length };
    return el("button", { ...attributes, onclick: () => narrow({ since: bar.since, until: bar.until }) }, Object.entries(VERDICTS).map(part));
  }

  node.hidden = true;
  onStatus((status) => {
    if (status.changed === changed || Date.now() - askedAt < FRESH_MS) return;
    [changed, askedAt] = [status.changed, Date.now()];
    ask("activity", { ...filter, ...days }).then(({ hours }) => draw(hours.filter(([hour]) => isDate(hour))), () => (changed = null));
  });
  return node;
}

const total = (hours, wanted) => hours.reduce((sum, [, verdict, number]) => sum + (!wanted || verdict === wanted ? number : 0), 0);
