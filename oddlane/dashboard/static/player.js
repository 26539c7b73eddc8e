// One camera's live picture. Frames arrive in bunches and are played at their own pace, each with its tracks.

import { HEALTH, learningProgress } from "./camera.js";
import { badge, box, button, drawing, el, fill, muted, shape, viewOf } from "./dom.js";
import { address, ask, repeat } from "./server.js";

const TRAIL_SECONDS = 2;
const LONGEST_WAIT_MS = 1500;
const BUFFER_MS = 700;

/** `chargeOf` says what, if anything, a track has been reported for. */
export function player(name, { signal, onStatus }, smooth, chargeOf) {
  const picture = el("img", { alt: `Live picture of ${name}`, hidden: true });
  const [scene, curtain, state, footer] = [box("layer"), box("curtain"), box("row last"), box("padded stack tight")];
  const roadUsers = shape("g", { class: "road-users" });
  const trails = new Map();
  let camera, view, sceneKey, statusKey, newest, clockOffset;
  let inSight = true;

  function paint(moment) {
    picture.hidden = !moment.picture;
    if (moment.picture) picture.src = `data:image/jpeg;base64,${moment.picture}`;
    if (!view) return;
    for (const [id, trail] of trails) if (Math.abs(moment.time - trail.at(-1).time) > TRAIL_SECONDS) trails.delete(id);
    fill(roadUsers, moment.road_users.map((user) => drawRoadUser(user, moment)));
  }

  function drawRoadUser({ id, position, extent }, { time, picture }) {
    const trail = [...(trails.get(id) ?? []), { time, position }].filter((step) => time - step.time < TRAIL_SECONDS);
    trails.set(id, trail);
    const [x, y] = view.project(position);
    const [width, height] = (extent ?? [0, 0]).map((side) => side * view.scale);
    const charge = chargeOf(id);
    return shape(
      "g",
      { class: charge && "offender" },
      shape("path", { d: `M${trail.map((step) => view.project(step.position)).join(" ")}` }),
      picture && extent
        ? shape("rect", { x: x - width / 2, y: y - height, width, height, rx: 2 })
        : shape("circle", { cx: x, cy: y, r: 6 }),
      charge && shape("text", { x, y: y - (picture ? height : 0) - 16 }, charge),
    );
  }

  async function fetchMoments() {
    if (!inSight) return;
    const { moments } = await ask("live", { camera: name, after: newest, limit: smooth && newest ? 20 : 1 });
    // A source's clock may start again; asking afresh after a lull finds it.
    if (!moments.length && performance.now() - (newest * 1000 + clockOffset) > 5000) newest = undefined;
    for (const moment of moments) {
      let wait = moment.time * 1000 + clockOffset - performance.now();
      if (!(wait > -BUFFER_MS && wait < LONGEST_WAIT_MS)) {
        wait = newest && smooth ? BUFFER_MS : 0;
        clockOffset = performance.now() + BUFFER_MS - moment.time * 1000;
      }
      setTimeout(paint, smooth ? wait : 0, moment);
      newest = moment.time;
    }
  }

  async function fetchScene() {
    // A view from above is drawn from recent tracks, so it is renewed now and then.
    const age = camera.has_picture ? 0 : Math.floor(Date.now() / (camera.rules ? 30000 : 5000));
    const wanted = [camera.rules?.version, camera.has_picture, picture.naturalHeight, age].join();
    if (wanted === sceneKey || !inSight) return;
    const svg = fill(scene, drawing((await ask("scene", { camera: name })).drawing)).firstChild;
    svg.append(roadUsers);
    [view, sceneKey] = [viewOf(svg), wanted];
    markGreen();
  }

  function markGreen() {
    for (const route of scene.querySelectorAll(".route")) {
      route.classList.toggle("green", Boolean(camera.phase?.movements.includes(route.dataset.movement)));
    }
  }

  onStatus((status) => {
    camera = status.cameras.find((each) => each.name === name);
    if (statusKey === (statusKey = JSON.stringify(camera))) return;
    const { title, tone, words } = HEALTH[camera.health];
    const proposal = el("a", { href: address("#rules", { camera: name }), class: "badge warn" }, "New rules to look at");
    fill(state, camera.learning?.proposal && proposal, badge(title, tone));
    const cure = camera.health === "moved" && acceptView(camera);
    fill(curtain, words && [el("b", {}, title), el("span", {}, words), camera.problem && el("span", {}, camera.problem), cure]);
    fill(footer, signalState(camera), learningProgress(camera));
    markGreen();
  });

  const title = el("h3", {}, el("a", { href: address("#live", { camera: name }) }, name));
  const tile = box("card flush tile", box("row padded", title, state), box("stage", picture, scene, curtain), footer);
  new IntersectionObserver((entries) => (inSight = entries.at(-1).isIntersecting)).observe(tile);
  repeat(signal, smooth ? 400 : 1000, fetchMoments);
  repeat(signal, 300, fetchScene);
  return tile;
}

const acceptView = ({ name, learning }) =>
  learning
    ? button("Go on with this view", () => ask("view", { camera: name }, "POST"))
    : el("span", {}, "To go on with this view, restart its oddlane ingest.");

function signalState({ rules, phase, health }) {
  if (!rules || health !== "live") return null;
  if (!rules.phases) return box("row", badge("No phases found"), muted("Nobody is checked for running a red light."));
  if (!phase) return box("row", badge("Signal"), muted("The phase cannot be told from the traffic just now."));
  return box("row", badge(phase.name, "good"), muted(`Green for ${phase.green}`));
}
