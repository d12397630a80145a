// Keeps the reader's place in the open task while the page changes around it.

import { morph } from "./morph.js";

// Calls `change`. Afterwards `anchor`, or else the part of the open task that was being read, is where it was.
export function keepingPlace(change, anchor) {
  const task = document.querySelector(".opened");
  const focused = document.activeElement;
  const focusedTask = focused.closest(".task")?.id;
  const scrolled = [...(task?.querySelectorAll("pre, table") ?? [])].map((x) => [x, x.scrollLeft, x.scrollTop]);
  const marks = (anchor ? [anchor] : beingRead(task)).map((mark) => [mark, mark.getBoundingClientRect().top]);
  change();

  // A task that has moved to another group takes its folds, its drafts and the focus with it.
  const moved = task && !task.isConnected && document.getElementById(task.id);
  if (moved) {
    morph(task, moved);
    moved.replaceWith(task);
    for (const [element, left, top] of scrolled) element.scrollTo(left, top);
  }
  if (focusedTask && document.activeElement === document.body) {
    (focused.isConnected ? focused : document.querySelector(`#${focusedTask} .row`))?.focus({ preventScroll: true });
  }
  const [mark, top] = marks.find(([mark]) => mark.isConnected) ?? [];
  if (mark) scrollToY(scrollY + mark.getBoundingClientRect().top - top);
}

// The page is made longer if it has become too short for that.
export function scrollToY(y) {
  document.body.style.minHeight = y > 0 ? `${Math.ceil(y) + innerHeight}px` : "";
  scrollTo(0, y);
}

function beingRead(task) {
  const isInView = (part) => part.getBoundingClientRect().bottom > 0 && part.getBoundingClientRect().top < innerHeight;
  if (!task || document.activeElement.closest("#filters")) return [];
  return [...task.querySelectorAll(".row, .story > section, aside"), task].filter(isInView);
}
