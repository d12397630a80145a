// Links, filters and keys. The board works without any of this, but then it reloads and is not live.

import { load, start } from "./live.js";

const one = (selector) => document.querySelector(selector);
let typing;

async function visit(address, link) {
  clearTimeout(typing);
  history.pushState(null, "", address);
  const stays = link?.hasAttribute("data-stay");
  if ((await load(stays ? link : null)) && !stays) {
    scrollTo(0, 0);
    revealOpened();
  }
}

function revealOpened() {
  const row = one(".opened .row");
  if (row?.getBoundingClientRect().top > innerHeight / 2) row.scrollIntoView();
  row?.focus({ preventScroll: true });
}

function applyFilters() {
  const query = new URLSearchParams([...new FormData(one("#filters"))].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `/?${query}` : "/");
  load();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // Browsers keep the clipboard from plain HTTP on another machine.
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = preferred === "dark" ? "light" : "dark";
  localStorage.theme = document.documentElement.dataset.theme === other ? "" : other;
  document.documentElement.dataset.theme = localStorage.theme;
}

function move(step) {
  const stops = [...document.querySelectorAll(".row, a[data-task]")];
  const here = stops.indexOf(document.activeElement.closest(".task")?.firstElementChild ?? document.activeElement);
  stops[Math.max(here + step, 0)]?.focus();
}

// Lights up a task's other sessions, or its edges.
function highlight({ target }) {
  const key = target.closest?.("a[data-task]")?.dataset.task;
  for (const element of document.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const element of key ? document.querySelectorAll(`[data-task~="${key}"]`) : []) element.classList.add("lit");
}

const KEYS = {
  "/": () => one("[name=q]")?.select(),
  j: () => move(1),
  k: () => move(-1),
  Escape: () => {
    one(".opened .row")?.focus();
    one(".opened .row")?.click();
  },
  ...Object.fromEntries([1, 2, 3].map((n) => [n, () => one(`#views a:nth-child(${n})`).click()])),
};

const isModified = (event) => event.ctrlKey || event.metaKey || event.altKey;

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (Object.hasOwn(KEYS, event.key) && !isModified(event)) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (event.target.matches("[data-copy]")) copy(event.target);
  else if (event.target.id === "theme") switchTheme();
  else if (link && !isModified(event) && !event.shiftKey) {
    event.preventDefault();
    visit(link.getAttribute("href"), link);
  }
});
addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, 120);
});
addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilters();
});
addEventListener("popstate", () => load());
addEventListener("pointerover", highlight);
addEventListener("focusin", highlight);

// A cookie has the token by now, so a copied link need not.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);
document.documentElement.dataset.theme = localStorage.theme ?? "";
start();
revealOpened();
