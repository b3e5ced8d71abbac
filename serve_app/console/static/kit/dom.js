// Builds elements. A string among the children always becomes a text node, so nothing here can parse markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const isOptions = (value) => value?.constructor === Object;

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(isOptions(children[0]) ? children.shift() : {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** `h("a.quiet", {href}, "Text")`. The options may be left out, and so are children that are null or false. */
export const h = (selector, ...children) => build((tag) => document.createElement(tag), selector, children);

export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, children);

export const fill = (element, ...children) => element.replaceChildren(...present(children));

let ids = 0;
export const newId = () => `id-${++ids}`;
