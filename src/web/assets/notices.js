// Messages at the foot of the window. They float, so they never move the page under a finger.

import { find, on } from "./dom.js";

/**
 * The message for each ongoing failure, by the element that it affects.
 * @type {Map<Element, string>}
 */
const troubles = new Map();

/**
 * Shows a failure in the banner, until it is called again with no words, or `subject` leaves the page.
 * @param {Element} subject
 * @param {string} [words]
 */
export function trouble(subject, words) {
  if (words) troubles.set(subject, words);
  else troubles.delete(subject);
  for (const old of troubles.keys()) if (!old.isConnected) troubles.delete(old);
  const [banner, text] = [find("#trouble"), [...new Set(troubles.values())].join(" ")];
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !text;
}

/**
 * Shows the outcome of an action, until it is dismissed or the page is left.
 * @param {string} words
 * @param {"done" | "failed"} outcome
 */
export function toast(words, outcome = "done") {
  find("#toast span").textContent = words;
  Object.assign(find("#toast"), { className: outcome, hidden: false });
}

export function dismiss() {
  find("#toast").hidden = true;
}

on("click", "#dismiss", dismiss);
