// A list of anomalies that keeps itself up to date, and the dialog in which one is judged.

import { badge, box, button, clock, drawing, el, fill, key, muted } from "./dom.js";
import { ask } from "./server.js";

// Evidence is cut some seconds after its anomaly is known.
const EVIDENCE_WAIT_MS = 30000;
const VERDICTS = { confirmed: ["Confirmed", "bad"], fine: ["Fine", "good"] };

export function anomalyList({ signal, onStatus }, search, classes, whenEmpty, onChange) {
  const list = box(classes);
  const more = button("Show older", () => load(true), { hidden: true });
  const notice = box("");
  const cards = new Map();
  let anomalies = [];
  let changed, changedAt, viewer;

  /** Fetch the newest page again, or the next older one. What is already shown keeps its place. */
  async function load(older) {
    const page = await ask("anomalies", { ...search, before: older ? anomalies.at(-1).id : null, drawings: true });
    const fresh = new Set(page.anomalies.map(({ id }) => id));
    const rest = anomalies.filter(({ id }) => !fresh.has(id));
    const keepsRest = !search.limit && page.next && rest.length < anomalies.length && rest.length < 200;
    anomalies = older ? [...rest, ...page.anomalies] : [...page.anomalies, ...(keepsRest ? rest : [])];
    if (older || !keepsRest) more.hidden = !page.next || Boolean(search.limit);
    draw();
  }

  function draw() {
    const shown = anomalies.map((anomaly) => {
      const look = [anomaly.id, anomaly.revision, anomaly.verdict, anomaly.snapshot].join();
      return [look, cards.get(look) ?? card(anomaly, () => viewer.open(anomalies, anomaly.id))];
    });
    if (shown.length !== cards.size || shown.some(([look]) => !cards.has(look))) fill(list, shown.map(([, node]) => node));
    cards.clear();
    for (const [look, node] of shown) cards.set(look, node);
    fill(notice, !shown.length && whenEmpty());
    viewer.update(anomalies);
    onChange?.(anomalies);
  }

  viewer = anomalyViewer(signal, (judged) => {
    anomalies = anomalies.map((anomaly) => (anomaly.id === judged.id ? judged : anomaly));
    draw();
  });
  onStatus((status) => {
    const awaitsEvidence = Date.now() - changedAt < EVIDENCE_WAIT_MS && anomalies.some((a) => !a.node && !a.clip);
    if (status.changed !== changed) changedAt = Date.now();
    else if (!awaitsEvidence) return;
    changed = status.changed;
    load(false).catch(() => (changed = null));
  });
  return box("stack", list, notice, more, viewer.dialog);
}

function card(anomaly, open) {
  const picture = anomaly.snapshot ? preview(anomaly) : sketch(anomaly);
  const words = box("stack padded", heading(anomaly), el("p", {}, anomaly.explanation), muted(`${clock(anomaly.start)} · ${anomaly.source}`));
  const onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), open());
  const attributes = { class: "card flush anomaly", role: "button", tabindex: 0, "data-id": anomaly.id };
  return el("article", { ...attributes, onclick: open, onkeydown }, picture, words);
}

/** The snapshot, cropped towards the incident where it must be. The clip plays while a mouse is over it. */
function preview({ snapshot, clip, position, picture }) {
  const style = position && picture && `object-position: ${position.map((value, axis) => `${(100 * value) / picture[axis]}%`).join(" ")}`;
  const still = el("img", { src: snapshot, alt: "", loading: "lazy", style });
  const onpointerenter = ({ pointerType }) => pointerType === "mouse" && clip && node.append(video({ clip, snapshot }, { style }));
  const node = el("div", { class: "preview", onpointerenter, onpointerleave: () => fill(node, still) }, still);
  return node;
}

const video = ({ clip, snapshot }, attributes) =>
  Object.assign(el("video", { src: clip, poster: snapshot, autoplay: true, loop: true, playsinline: true, ...attributes }), { muted: true });

const sketch = (anomaly) => anomaly.drawing && drawing(anomaly.drawing);

function heading({ title, verdict, open }) {
  const state = verdict in VERDICTS ? badge(...VERDICTS[verdict]) : open && badge("Ongoing", "warn");
  return box("row", el("h3", {}, title), box("last", state));
}

function anomalyViewer(signal, onJudged) {
  const [media, words] = [box("anomaly"), box("stack padded")];
  const dialog = el("dialog", { onclick: (event) => event.target === dialog && dialog.close(), onclose: () => fill(media) }, media, words);
  let [anomalies, index] = [[], 0];

  async function judge(verdict, accept_route = false) {
    const { id, verdict: present } = anomalies[index];
    if (verdict === present && !accept_route) verdict = "unreviewed";
    onJudged(await ask(`anomalies/${encodeURIComponent(id)}/verdict`, {}, "PUT", { verdict, accept_route }));
  }

  function step(by) {
    if (!anomalies[index + by]) return;
    index += by;
    showMedia();
    showWords();
  }

  async function showMedia() {
    const anomaly = anomalies[index];
    fill(media, anomaly.clip ? video(anomaly, { controls: true }) : sketch(anomaly));
    if (!anomaly.node) return;
    const { drawings } = await ask("sensors", { network: anomaly.source, at: anomaly.detected_at }).catch(() => ({}));
    if (drawings && anomalies[index].id === anomaly.id) fill(media, box("window", drawing(drawings.window)));
  }

  function showWords() {
    const anomaly = anomalies[index];
    const pressed = (verdict) => ({ "aria-pressed": String(anomaly.verdict === verdict) });
    const paths = [["path", "offender", "path taken"], ["usual_path", "usual", "usual path"], ["other_path", "other", "other road user"]];
    const who = anomaly.node ? `node ${anomaly.node}` : anomaly.track_id && `track ${anomaly.track_id}`;
    fill(
      words,
      heading(anomaly),
      el("p", {}, anomaly.explanation),
      box("legend", paths.map(([field, colour, text]) => anomaly[field] && el("span", {}, key(`var(--${colour})`), text))),
      muted([clock(anomaly.start), anomaly.source, who, `${anomaly.level_title.toLowerCase()} level`, `score ${anomaly.score.toFixed(2)}`].filter(Boolean).join(" · ")),
      box(
        "row",
        button("Confirm", () => judge("confirmed"), { class: "bad", title: "Key C", ...pressed("confirmed") }),
        button("Fine", () => judge("fine"), { class: "good", title: "Key F", ...pressed("fine") }),
        anomaly.acceptable_route && button(`Fine, and accept ${anomaly.acceptable_route}`, () => judge("fine", true)),
        box(
          "row last",
          button("←", () => step(-1), { "aria-label": "Newer", disabled: index === 0 }),
          button("→", () => step(1), { "aria-label": "Older", disabled: index === anomalies.length - 1 }),
          button("Close", () => dialog.close()),
        ),
      ),
    );
  }

  const keys = { c: () => judge("confirmed"), f: () => judge("fine"), ArrowLeft: () => step(-1), ArrowRight: () => step(1) };
  addEventListener("keydown", (event) => dialog.open && !event.ctrlKey && !event.metaKey && keys[event.key]?.(), { signal });

  return {
    dialog,
    open(list, id) {
      [anomalies, index] = [list, list.findIndex((anomaly) => anomaly.id === id)];
      step(0);
      dialog.showModal();
    },
    /** The dialog goes on through the list as it was when it opened, with each anomaly's latest state. */
    update(list) {
      if (!dialog.open) return;
      const before = anomalies[index];
      anomalies = anomalies.map((anomaly) => list.find(({ id }) => id === anomaly.id) ?? anomaly);
      if (before.clip !== anomalies[index].clip) showMedia();
      if (JSON.stringify(before) !== JSON.stringify(anomalies[index])) showWords();
    },
  };
}
