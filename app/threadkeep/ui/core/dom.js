// Builds elements. A string becomes a text node here and nothing else, which is why stored text is never markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    // The content security policy refuses a style attribute, and allows setting properties.
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

export const h = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const keyed = (root, key) => (key ? root.querySelector(`[data-key="${CSS.escape(key)}"]`) : null);

export const openFolds = (root) =>
  [...root.querySelectorAll("details[open] > summary[data-key]")].map((summary) => summary.dataset.key);

/** Replaces the children, but for those that are there already. Focus and open folds carry over by `data-key`. */
export function redraw(root, ...children) {
  const focused = root.contains(document.activeElement) && document.activeElement;
  const open = openFolds(root);
  const wanted = present(children).map((child) => (child instanceof Node ? child : document.createTextNode(child)));
  const staying = new Set(wanted);
  for (const child of [...root.childNodes]) if (!staying.has(child)) child.remove();
  let next = root.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else root.insertBefore(child, next);
  }
  for (const key of open) keyed(root, key)?.parentElement.setAttribute("open", "");
  if (focused && !focused.isConnected) keyed(root, focused.dataset.key)?.focus({ preventScroll: true });
}
