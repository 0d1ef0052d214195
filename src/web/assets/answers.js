// The answers that this person gave lately, kept in the browser, and their sending.
//
// Each belongs to one query. Its writes go out one at a time, and each is repeated until the service has
// replied to it, so an undo never overtakes the answer that it takes back.

import { call, describe, Problem, randomId } from "./api.js";
import { counted } from "./dom.js";
import { toast, trouble } from "./notices.js";

const BROWSER = "medusa-browser";
const MOST_KEPT = 20;
/** When a write that has no reply is sent again, and the pause after one that failed. */
const [LOST_MS, RETRY_MS] = [10_000, 1500];

/**
 * One or more states, none for "don't know", an action, or null for nothing at all.
 * @typedef {string[] | { action: string } | null} Said
 */

/**
 * @typedef {object} Answer
 * @property {string} query Its path, under `v1` for the API and under `ui` for its card.
 * @property {string} title
 * @property {Said} stored What the service has confirmed.
 * @property {Said[]} unsent The first may be on its way.
 * @property {boolean} [isImpossible] Whether the model gave what is stored no chance.
 * @property {string} [refusal] Why the last write was refused.
 */

/** Each browser is a source of its own, so that two people never replace each other's answers. */
export let source = "";
/** The queries that this tab is writing to. */
const sending = new Set();
/** Those of them whose write has failed before. */
const delayed = new Set();
/**
 * When this tab last had a reply about each query, by `performance.now`.
 * @type {Map<string, number>}
 */
export const repliedAt = new Map();

const storage = () => `medusa-answers ${location.pathname} ${source}`;

/**
 * The latest first. Tabs share them, so they are read afresh.
 * @returns {Answer[]}
 */
export const answers = () => JSON.parse(localStorage.getItem(storage()) ?? "[]");

/** @param {string} query */
export const answerTo = (query) => answers().find((answer) => answer.query === query);

/**
 * What will be stored once all is sent.
 * @param {Answer} answer
 */
export const said = ({ stored, unsent }) => (unsent.length ? unsent[unsent.length - 1] : stored);

/** @param {Said} given */
export function inWords(given) {
  if (!given) return "No answer";
  return Array.isArray(given) ? given.join(" or ") || "Don’t know" : `action: ${given.action}`;
}

/** @param {Said} given */
const namesStates = (given) => Array.isArray(given) && given.length > 0;

/** @param {Answer[]} all */
function save(all) {
  const kept = all.filter((answer, at) => at < MOST_KEPT || answer.unsent.length);
  localStorage.setItem(storage(), JSON.stringify(kept));
  for (const query of repliedAt.keys()) if (!kept.some((answer) => answer.query === query)) repliedAt.delete(query);
  document.dispatchEvent(new Event("answers"));
}

/**
 * Switches to the answers of one caller, and sends what an earlier visit could not.
 * @param {string} caller
 */
export function resume(caller) {
  const browser = localStorage.getItem(BROWSER) ?? randomId();
  localStorage.setItem(BROWSER, browser);
  source = `${caller}-${browser}`;
  for (const answer of answers()) send(answer.query);
}

/**
 * @param {string} query
 * @param {string} title
 * @param {Said} given
 */
export function say(query, title, given) {
  const { stored = null, unsent = [] } = answerTo(query) ?? {};
  const answer = { query, title, stored, unsent: [...unsent.slice(0, 1), given] };
  save([answer, ...answers().filter((other) => other.query !== query)]);
  send(query);
}

/** @param {string} query */
async function send(query) {
  if (sending.has(query)) return;
  sending.add(query);
  for (let next = answerTo(query)?.unsent[0]; next !== undefined; next = answerTo(query)?.unsent[0]) {
    try {
      const { warnings } = await write(query, next);
      settle(query, next, { stored: next, isImpossible: namesStates(next) && warnings.includes("impossible_answer") });
    } catch (error) {
      if (error instanceof Problem) {
        settle(query, next, { refusal: describe(error) });
        toast(`${answerTo(query)?.title}: not stored. ${describe(error)}`, "failed");
      } else {
        delayed.add(query);
        tellOfDelays();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
  sending.delete(query);
  delayed.delete(query);
  tellOfDelays();
}

function tellOfDelays() {
  const words = `${counted(delayed.size, "answer is", "answers are")} not stored yet, and will be sent again.`;
  trouble(document.body, delayed.size ? words : undefined);
}

/**
 * @param {string} query
 * @param {Said} given
 * @returns {Promise<{ warnings: string[] }>}
 */
async function write(query, given) {
  const signal = AbortSignal.timeout(LOST_MS);
  const ofStates = namesStates(given) ? { states: given } : { declined: true };
  const body = JSON.stringify({ source, ...(Array.isArray(given) ? ofStates : given) });
  const reply = given
    ? call(`v1${query}`, { method: "PUT", body, signal })
    : call(`v1${query}?${new URLSearchParams({ source })}`, { method: "DELETE", signal });
  return (await reply).json();
}

/**
 * Notes the reply to a query's first unsent write, unless another tab has done so.
 * @param {string} query
 * @param {Said} sent
 * @param {Partial<Answer>} outcome
 */
function settle(query, sent, outcome) {
  repliedAt.set(query, performance.now());
  /** @param {Answer} answer */
  const isSent = (answer) => answer.query === query && JSON.stringify(answer.unsent[0]) === JSON.stringify(sent);
  /** @param {Answer} answer */
  const settled = (answer) => ({ ...answer, refusal: undefined, unsent: answer.unsent.slice(1), ...outcome });
  save(answers().map((answer) => (isSent(answer) ? settled(answer) : answer)));
}

addEventListener("storage", ({ key }) => key === storage() && document.dispatchEvent(new Event("answers")));
