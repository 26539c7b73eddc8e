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

/** A field for a "date" or a "datetime-local" in the browser's zone, which takes and gives Unix time. */
export function dateField(label, type, seconds, change) {
  const tail = type === "date" ? "T00:00" : "";
  // A year that is still being typed is below `min`.
  const onchange = ({ target }) => target.validity.valid && change(target.value && new Date(target.value + tail) / 1000);
  const input = el("input", { type, min: tail ? "1970-01-01" : "1970-01-01T00:00", onchange });
  if (seconds) input.valueAsNumber = (seconds - new Date(seconds * 1000).getTimezoneOffset() * 60) * 1000;
  return el("label", { class: "muted" }, `${label} `, input);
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

export const count = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;

/** The start of a moment's day in the browser's zone, or of a later day. */
export function midnight(seconds, daysLater = 0) {
  const moment = new Date(seconds * 1000);
  return new Date(moment.getFullYear(), moment.getMonth(), moment.getDate() + daysLater) / 1000;
}

export const isDate = (seconds) => seconds >= 1e8;

/** A date in the browser's zone, or time into a recording that has no dates. */
export function clock(seconds) {
  if (!isDate(seconds)) return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const moment = new Date(seconds * 1000);
  const today = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
}
