// Rules: what was learned, in pictures, and the engineer's corrections to it.

import { cameraHeading, chosenCamera, learningProgress, noCameras } from "./camera.js";
import { badge, box, button, clock, count, drawing, el, empty, fill, key, muted, select } from "./dom.js";
import { markingPanels } from "./marking.js";
import { address, ask } from "./server.js";

const card = (title, ...content) => box("card stack tight", el("h3", {}, title), content);

export function rules(page) {
  let camera = chosenCamera(page);
  if (!camera) return fill(page.root, noCameras());
  const query = { camera: camera.name };
  const [progress, content] = [box(""), box("stack")];
  const download = el("a", { class: "button", href: address("api/rules.json", query) }, "Download");
  const learn = camera.learning && button("Learn again", () => ask("rules/proposal", query, "POST"));
  fill(page.root, cameraHeading("rules", page, camera, learn, download), progress, content);

  let shown, newer;
  async function send(path, method, body) {
    const learned = await ask(path, query, method, body);
    shown = [learned.version, learned.proposal?.version].join();
    const save = (change) => send("rules/site", "PUT", { version: learned.version, site: { ...learned.site, ...change } });
    fill(content, learned.version ? drawRules(learned, save, send) : drawNothing(learned));
  }

  page.onStatus((status) => {
    camera = status.cameras.find(({ name }) => name === query.camera);
    const { busy, note, proposal } = camera.learning ?? {};
    const news = learningProgress(camera) ?? ((busy || note) && muted(busy ? "Mining now…" : note));
    fill(progress, news && box("card", news)).hidden = !news;
    download.hidden = !camera.rules;
    if (learn) Object.assign(learn, { hidden: !camera.rules, disabled: busy });
    const wanted = [camera.rules?.version, proposal].join();
    if (wanted !== newer && wanted !== shown) send("rules");
    newer = wanted;
  });
}

const drawNothing = (learned) => [
  empty("No rules yet", "Lanes, routes and phases appear here once they have been learned from the traffic."),
  box("card flush", drawing(learned.drawing)),
];

function drawRules(learned, save, send) {
  const { basis, site, proposal } = learned;
  const use = (version) => send("rules/version", "PUT", { version });
  const scene = drawing(learned.drawing).firstChild;
  const { masks, calibration } = markingPanels(scene, site, save);
  const names = armNames(learned, save);
  scene.addEventListener("click", ({ target }) => {
    if (target.dataset.arm && !scene.classList.contains("marking")) names.elements.namedItem(target.dataset.arm).select();
  });
  const caption = `Learned from ${count(basis.vehicles, "vehicle")} in ${Math.round((basis.end - basis.start) / 60).toLocaleString()} min. Inbound lanes have their arm's colour, and each arrow is a usual route. ${learned.caveats ?? ""}`;
  const versions = learned.versions.map(({ version, stored_at }, i) => [version, `${clock(stored_at)}${i ? "" : " (in use)"}`]);
  const sensitivity = el("input", {
    type: "range", min: 0, max: 1, step: 0.05, value: site.sensitivity, "aria-label": "Sensitivity",
    onchange: (event) => save({ sensitivity: event.target.valueAsNumber }),
  });
  return [
    proposal && drawProposal(proposal, () => use(proposal.version), () => send("rules/proposal", "DELETE")),
    box(
      "beside",
      box(
        "stack",
        box("card flush", scene, el("figcaption", { class: "padded" }, caption)),
        learned.splits
          ? [el("h3", {}, `Signal: a cycle of ${Math.round(learned.cycle_seconds)} s`), drawing(learned.splits)]
          : empty("No phases found", "The junction has no signal, or too few cycles have been seen."),
        card("Routes", routeTable(learned, save)),
      ),
      box(
        "stack corrections",
        card("Masks", masks),
        card("Calibration", calibration),
        card("Names", names),
        card("Sensitivity", sensitivity, box("row muted", "Fewer false alarms", el("span", { class: "last" }, "Fewer misses"))),
        card("Earlier versions", muted("Choose one to go back to it."), select("Version", versions, learned.version, use)),
      ),
    ),
  ];
}

const drawProposal = (proposal, use, discard) =>
  box(
    "card halves proposal",
    box(
      "stack",
      box("row", el("h3", {}, "New rules have been mined"), badge("Not in use yet", "warn")),
      el("ul", {}, proposal.changes.map((change) => el("li", {}, change))),
      box("row", button("Use the new rules", use, { class: "main" }), button("Keep the present ones", discard)),
    ),
    drawing(proposal.drawing),
  );

function armNames({ arms, site }, save) {
  const inputs = arms.map(({ name }) => el("input", { name, value: site.names[name], placeholder: name, maxlength: 80 }));
  const onsubmit = (event) => {
    event.preventDefault();
    const names = { ...site.names, ...Object.fromEntries(inputs.map((input) => [input.name, input.value.trim()])) };
    save({ names: Object.fromEntries(Object.entries(names).filter(([, name]) => name)) });
  };
  const fields = arms.map(({ name, colour }, i) => el("label", { class: "field" }, el("span", {}, key(colour), name), inputs[i]));
  return el("form", { class: "stack tight", onsubmit }, fields, box("row", el("button", {}, "Save names")));
}

function routeTable({ routes, site }, save) {
  const rows = routes.map(({ name, label, vehicles, usual }) => {
    const ruled = (list, ruling) => [...site[list].filter((other) => other !== name), ...(ruling === list ? [name] : [])];
    const chooser = select(
      `Ruling on ${label}`,
      [["", usual ? "Usual" : "Unusual"], ["accept", "Accepted"], ["forbid", "Forbidden"]],
      ["forbid", "accept"].find((list) => site[list].includes(name)) ?? "",
      (ruling) => save({ accept: ruled("accept", ruling), forbid: ruled("forbid", ruling) }),
    );
    return el("tr", {}, el("td", {}, label), el("td", { class: "number" }, vehicles.toLocaleString()), el("td", { class: "number" }, chooser));
  });
  const head = el("tr", {}, el("th", {}, "From lane to lane"), el("th", { class: "number" }, "Vehicles"), el("th"));
  return el("table", { class: "routes" }, head, rows);
}
