// The parts of an open task that are fetched on demand: the files of its diff, and its transcripts.

import { morphChildren } from "./morph.js";
import { keepingPlace } from "./place.js";
import { fetchWithToken, isUnlocked } from "./token.js";

const asked = new WeakSet();

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export function fillOpenParts() {
  for (const part of document.querySelectorAll("details[open] > [data-filled]")) {
    if (asked.has(part)) continue;
    asked.add(part);
    if (part.dataset.diff) addLines(part, part.dataset.diff);
    else followOutput(part);
  }
}

export async function addLines(lines, address) {
  const old = lines.querySelector(":scope > [data-more], :scope > p");
  if (old?.disabled) return;
  const hadFocus = old === document.activeElement;
  if (old) old.disabled = true;
  let added;
  try {
    const response = await fetch(address);
    if (!response.ok) throw new Error(await response.text());
    added = parse(await response.text());
  } catch (error) {
    added = parse('<button type="button" class="button more-lines"></button>');
    added.firstChild.dataset.more = address;
    added.firstChild.textContent = `Not loaded: ${error.message.trim()}. Try again`;
  }
  const first = added.querySelector("button");
  old?.remove();
  lines.append(added);
  if (first && !lines.querySelector('[tabindex="0"]')) first.tabIndex = 0;
  if (hadFocus) first?.focus();
}

// A file is one stop for the Tab key, and the arrows move between its lines.
export function moveInLines(button, step) {
  const buttons = [...button.closest(".lines").querySelectorAll("[data-line]")];
  const next = buttons[buttons.indexOf(button) + step] ?? button;
  for (const other of buttons) other.tabIndex = other === next ? 0 : -1;
  next.focus();
}

export function commentOn(button) {
  const line = button.parentElement;
  if (!isUnlocked() || !line.closest("[data-takes-comments]")) return;
  if (!line.nextElementSibling?.matches(".comment")) {
    line.after(parse('<div class="comment"><textarea rows="2"></textarea></div>'));
    const field = line.nextElementSibling.firstChild;
    field.ariaLabel = field.placeholder = button.ariaLabel;
    field.dataset.place = `${line.closest(".file").dataset.path}:${button.dataset.line}`;
    field.dataset.preface = line.matches(".removed") ? `On the removed line ${button.textContent}: ` : "";
  }
  document.getElementById("rejecting").open = true;
  line.nextElementSibling.firstChild.focus();
}

export function comments() {
  const written = [...document.querySelectorAll(".comment textarea")].filter((field) => field.value.trim());
  return written.map(({ dataset, value }) => `${dataset.place}=${dataset.preface}${value}`);
}

async function followOutput(output) {
  let shown;
  while (output.isConnected && output.parentElement.open) {
    // The token goes only to a server that is known to be there.
    if (isUnlocked() && !document.hidden && document.querySelector("#connection.live")) {
      const html = await fetchWithToken(output.dataset.output).then((x) => x.ok && x.text()).catch(() => false);
      if (html && html !== shown) showOutput(output, (shown = html));
      if (html && !("live" in output.dataset)) return;
    }
    await new Promise((resolve) => setTimeout(resolve, shown ? 1000 : 200));
  }
  asked.delete(output);
}

// Each transcript follows its end, unless the reader has scrolled back in it.
function showOutput(output, html) {
  const held = [...output.querySelectorAll("pre")].filter((x) => x.scrollTop + x.clientHeight < x.scrollHeight - 8);
  keepingPlace(() => morphChildren(output, parse(html)));
  for (const pre of output.querySelectorAll("pre")) if (!held.includes(pre)) pre.scrollTop = pre.scrollHeight;
}
