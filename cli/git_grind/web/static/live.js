// Shows the page at the current address, again whenever the server says that something changed.

import { morph } from "./morph.js";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const board = document.getElementById("board");
let loading = null;
let announced = board.dataset.version;
let events = null;

export function start() {
  listen();
  showAges(document);
  setInterval(() => showAges(document), 20_000);
  document.addEventListener("visibilitychange", listen);
}

// `anchor` is an element that should stay where it is on the screen. Resolves to whether the page was shown.
export async function load(anchor = null) {
  loading?.abort();
  const request = (loading = new AbortController());
  const asOf = announced;
  let page = null;
  try {
    const response = await fetch(location.href, { signal: request.signal });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    if (request.signal.aborted) return false;
  }
  loading = null;
  if (!page?.getElementById("board")) {
    report("offline");
    return false;
  }
  show(page, anchor);
  if (events?.readyState === EventSource.OPEN) report("live");
  if (announced !== asOf) catchUp();
  return true;
}

function show(page, anchor) {
  const focused = document.activeElement.closest(".task")?.id;
  const top = anchor?.getBoundingClientRect().top;
  showAges(page);
  document.title = page.title;
  for (const id of ["views", "board"]) morph(document.getElementById(id), page.getElementById(id));
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  // A task that moved to another group takes the focus with it.
  if (focused && document.activeElement === document.body) {
    document.querySelector(`#${focused} .row`)?.focus({ preventScroll: true });
  }
}

function catchUp() {
  if (!loading && announced !== board.dataset.version) load();
}

// A browser allows a host only six connections, so a hidden tab gives up its own.
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource("/events");
  events.onerror = () => report("offline");
  events.onmessage = (event) => {
    announced = event.data;
    report("live");
    catchUp();
  };
}

function report(state) {
  const badge = document.getElementById("connection");
  if (badge.className !== state) badge.className = badge.textContent = state;
}

function showAges(root) {
  for (const time of root.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
    time.textContent = unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
  }
}
