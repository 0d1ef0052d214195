// What Back and Forward bring back of a page: its searches, its ticks and how far it was scrolled.

import { randomId } from "./api.js";

/** Browsers keep about as many entries of history. */
const MOST_KEPT = 100;

/** @typedef {{ options: Map<string, Record<string, string>>, ticked: Set<string>, scroll: number }} Visit */

/** @type {Map<string, Visit>} */
const visits = new Map();

/**
 * The visit to the page that is showing. Its `options` are by the id of a live region.
 * @type {Visit}
 */
export let visit = { options: new Map(), ticked: new Set(), scroll: 0 };

/** Moves on to the browser's present entry of history. */
export function arrive() {
  visit.scroll = scrollY;
  if (!history.state) history.replaceState(randomId(), "");
  visit = visits.get(history.state) ?? { options: new Map(), ticked: new Set(), scroll: 0 };
  visits.set(history.state, visit);
  for (const old of [...visits.keys()].slice(0, -MOST_KEPT)) visits.delete(old);
}

history.scrollRestoration = "manual";
