// Masks and calibration points, set by clicking on the picture.

import { box, button, el, fill, muted, shape, viewOf } from "./dom.js";

/** The two panels for `svg`. `save` takes the part of the site that changed. */
export function markingPanels(svg, site, save) {
  const view = viewOf(svg);
  const marks = svg.appendChild(shape("g", { class: "marks" }));
  const [masks, calibration] = [box("stack tight"), box("stack tight")];
  let onClick = null;
  svg.addEventListener("click", (event) => onClick?.(view.clicked(event)));

  function mark(points, numbered) {
    const drawn = points.map(view.project);
    fill(
      marks,
      drawn.length && shape("path", { d: `M${drawn.join(" ")}Z` }),
      drawn.map(([x, y], i) => [shape("circle", { cx: x, cy: y, r: 6 }), numbered && shape("text", { x, y: y - 20 }, `${i + 1}`)]),
    );
  }

  /** Collect up to `most` clicks, and redraw `panel` with `describe(points)` after each. */
  function collect(panel, most, describe) {
    rest();
    const points = [];
    const redraw = () => (mark(points, panel === calibration), fill(panel, describe(points)));
    onClick = (point) => points.length < most && (points.push(point), redraw());
    svg.classList.add("marking");
    svg.scrollIntoView({ block: "nearest" });
    redraw();
  }

  const maskSteps = (points) => [
    muted("Click the corners of the area on the picture."),
    box("row", button("Save mask", () => save({ masks: [...site.masks, points] }), { class: "main", disabled: points.length < 3 }), button("Cancel", rest)),
  ];

  function calibrationSteps(source) {
    if (source.length < 4) {
      const words = `Click point ${source.length + 1} of 4: a mark on the road whose position you can measure. Spread them wide.`;
      return [muted(words), box("row", button("Cancel", rest))];
    }
    const inputs = source.map((_, i) =>
      ["x", "y"].map((axis) => el("input", { type: "number", step: "any", required: true, placeholder: axis, "aria-label": `Point ${i + 1} ${axis}` })),
    );
    const onsubmit = (event) => {
      event.preventDefault();
      save({ calibration: { source, metres: inputs.map((pair) => pair.map((input) => input.valueAsNumber)) } });
    };
    return el(
      "form",
      { class: "stack tight", onsubmit },
      muted("Give each point's position in metres, from any origin."),
      inputs.map((pair, i) => box("field", `Point ${i + 1}`, pair)),
      box("row", el("button", { class: "main" }, "Save calibration"), button("Cancel", rest)),
    );
  }

  function rest() {
    onClick = null;
    svg.classList.remove("marking");
    mark(site.calibration?.source ?? [], true);
    const remove = (mask, i) => button(`Remove mask ${i + 1}`, () => save({ masks: site.masks.filter((other) => other !== mask) }));
    fill(
      masks,
      muted("Whatever is in a masked area, such as a car park, is ignored."),
      box("row", button("Mask an area", () => collect(masks, 1000, maskSteps)), site.masks.map(remove)),
    );
    fill(
      calibration,
      muted(site.calibration ? "Calibrated: speeds are given in km/h." : "With four measured points, speeds are given in km/h."),
      box(
        "row",
        button("Set four points", () => collect(calibration, 4, calibrationSteps)),
        site.calibration && button("Remove calibration", () => save({ calibration: null })),
      ),
    );
  }

  rest();
  return { masks, calibration };
}
