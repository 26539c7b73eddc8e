// Building blocks. Strings always become text; only `drawing` takes markup, which the server has escaped.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export const el = (name, attributes = {}, ...children) => build(document.createElement(name), attributes, children);

export const shape = (name, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

/** Replace a node's children. Lists are flattened, and whatever is false or empty is left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export function drawing(markup) {
  const template = document.createElement("template");
  template.innerHTML = markup;
  return template.content;
}

export const box = (classes, ...children) => el("div", { class: classes }, ...children);
export const muted = (...children) => el("p", { class: "muted" }, ...children);
export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);
export const key = (colour) => el("i", { class: "key", style: `--colour: ${colour}` });
export const empty = (title, ...words) => el("p", { class: "empty" }, el("b", {}, title), ...words);
export const button = (text, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, text);
export const figure = (value, words) => box("card", el("b", {}, value), words);

/** A drop-down list of [value, text] pairs. */
export function select(label, choices, chosen, change) {
  const options = choices.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("select", { "aria-label": label, onchange: (event) => change(event.target.value) }, options);
}

/** Between a scene's own units and the source's coordinates. */
export function viewOf(svg) {
  const [x0, y0, sx, sy] = svg.dataset.view.split(" ").map(Number);
  return {
    scale: sx,
    project: ([x, y]) => [(x - x0) * sx, (y - y0) * sy],
    clicked(event) {
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
      return [x / sx + x0, y / sy + y0];
    },
  };
}

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** A date in the browser's zone, or time into a recording that has no dates. */
export function clock(seconds) {
  if (seconds < 1e8) return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const moment = new Date(seconds * 1000);
  const today = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
}
