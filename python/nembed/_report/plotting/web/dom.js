// Builds elements. Strings become text nodes, so nothing that a user wrote is read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes) {
  return filled(document.createElementNS(byId("marks").namespaceURI, tag), attributes, []);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const dot = (color) => element("span", { class: "dot", style: `background: ${color}` });

export const counted = (count) => count.toLocaleString("en");

export function shortened(text, length) {
  const line = text
    .slice(0, 20 * length)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > length ? `${[...line].slice(0, length - 1).join("")}…` : line;
}
