// Calls to the service, with the user's key.

const KEY = "medusa-key";

/** @typedef {{ detail: string, pointer?: string, line?: number }} Fault */

/** A refusal by the service, with each fault that it lists. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {{ detail: string, errors?: Fault[] }} body
   */
  constructor(status, { detail, errors }) {
    super(detail);
    this.status = status;
    this.faults = errors ?? [{ detail }];
  }
}

/**
 * @template {Element} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {E}
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return /** @type {E} */ (found);
}

/** @param {unknown} error */
export function describe(error) {
  const text = error instanceof Problem ? error.message : "the service cannot be reached";
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export const hasKey = () => localStorage.getItem(KEY) !== null;

/** @param {string | null} key */
export function useKey(key) {
  if (key === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, key);
  location.reload();
}

/**
 * Throws a `Problem` if the service refuses, and asks for a key if that was why.
 * @param {string} url
 * @param {string} [method]
 * @param {string | Blob} [body]
 */
export async function call(url, method = "GET", body = undefined) {
  const headers = hasKey() ? { authorization: `Bearer ${encodeURI(localStorage.getItem(KEY) ?? "")}` } : undefined;
  const response = await fetch(url, { method, body, headers });
  if (response.ok) return response;
  const dialog = /** @type {HTMLDialogElement} */ (find("#sign-in"));
  if (response.status === 401 && !dialog.open) {
    find("#refused").hidden = !hasKey();
    dialog.showModal();
  }
  // A proxy's own error page is not JSON.
  const detail = `the service answered ${response.status}`;
  throw new Problem(response.status, await response.json().catch(() => ({ detail })));
}
