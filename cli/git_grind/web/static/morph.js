// Makes one element like another while keeping its nodes, and so the focus, selection and scroll positions.

const READERS_OWN = ["open", "aria-busy"];
// A form's field named "id" hides the property of that name.
const idOf = (node) => node.getAttribute?.("id");

export function morph(current, next) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
    return;
  }
  copyAttributes(current, next);
  // What the reader has typed or chosen, and what a script has fetched, is not in the page that has arrived.
  if (!current.matches("textarea, select, [data-filled]")) morphChildren(current, next);
}

function copyAttributes(current, next) {
  for (const name of new Set([...current.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (READERS_OWN.includes(name) || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

export function morphChildren(current, next) {
  const wanted = [...next.childNodes];
  const ids = new Set(wanted.map(idOf));
  const byId = new Map();
  for (const child of [...current.children].filter(idOf)) {
    if (ids.has(idOf(child))) byId.set(idOf(child), child);
    else child.remove();
  }
  let cursor = current.firstChild;
  for (const node of wanted) {
    // Moving a node loses its focus, so the white space before it is dropped instead.
    while (node.nodeType === Node.ELEMENT_NODE && cursor?.nodeType === Node.TEXT_NODE) cursor = drop(cursor);
    const isAlike = cursor?.nodeName === node.nodeName && !idOf(cursor);
    const kept = idOf(node) ? byId.get(idOf(node)) : isAlike ? cursor : undefined;
    if (kept === cursor) cursor = cursor.nextSibling;
    else current.insertBefore(kept ?? node, cursor);
    if (kept) morph(kept, node);
  }
  while (cursor) cursor = drop(cursor);
}

function drop(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}
