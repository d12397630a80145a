// Makes one element like another while keeping its nodes, and so the focus, selection and scroll positions.

export function morph(current, next) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
    return;
  }
  copyAttributes(current, next);
  const chosen = next.value;
  morphChildren(current, next);
  // What is being typed is newer than the page that has just arrived.
  const isBeingTyped = current.matches("input:focus");
  if (current.matches("input, select") && !isBeingTyped && current.value !== chosen) current.value = chosen;
}

function copyAttributes(current, next) {
  for (const name of new Set([...current.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    // The reader decides what is unfolded.
    if (name === "open" || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

function morphChildren(current, next) {
  const wanted = [...next.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const byId = new Map();
  for (const child of [...current.children].filter((child) => child.id)) {
    if (ids.has(child.id)) byId.set(child.id, child);
    else child.remove();
  }
  let cursor = current.firstChild;
  for (const node of wanted) {
    // Moving a node loses its focus, so the white space before it is dropped instead.
    while (node.nodeType === Node.ELEMENT_NODE && cursor?.nodeType === Node.TEXT_NODE) cursor = drop(cursor);
    const isAlike = cursor?.nodeName === node.nodeName && !cursor.id;
    const kept = node.id ? byId.get(node.id) : isAlike ? cursor : undefined;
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
