// Calls to the service, with the user's key.

import { find, on } from "./dom.js";

const KEY = "medusa-key";

/** @typedef {{ detail: string, pointer?: string, line?: number }} Fault */

/** A refusal by the service itself, with each fault that it lists. Nothing has changed. */
export class Problem extends Error {
  /** @param {{ detail: string, errors?: Fault[] }} body */
  constructor({ detail, errors }) {
    super(detail);
    this.faults = errors ?? [{ detail }];
  }
}

/** A failure that may pass, such as an overload or a proxy's error. The call may have had its effect. */
class TransientError extends Error {}

/**
 * Why a call failed, as a sentence.
 * @param {unknown} error
 */
export function describe(error) {
  const isLate = error instanceof DOMException && error.name === "TimeoutError";
  const cause = isLate ? "the service is not answering" : "the service cannot be reached";
  const text = error instanceof Problem || error instanceof TransientError ? error.message : cause;
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}

/** `crypto.randomUUID` is missing where a phone reaches the service by plain HTTP. */
export const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export const hasKey = () => localStorage.getItem(KEY) !== null;

/** @param {string | null} key */
function useKey(key) {
  if (key === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, key);
  location.reload();
}

async function askForKey() {
  if (!find("#sign-in").hidden) return;
  // The key may be left from another service at this address, and this one may need none.
  if (hasKey() && (await fetch("v1/access")).ok) return useKey(null);
  find("#refused").hidden = !hasKey();
  find("#sign-in").hidden = false;
  find("#sign-in input").focus();
}

/**
 * Throws a `Problem` if the service refuses, and another error if the call is worth repeating.
 * @param {string} url
 * @param {RequestInit} request
 */
export async function call(url, request = {}) {
  const headers = new Headers(request.headers);
  if (hasKey()) headers.set("authorization", `Bearer ${encodeURI(localStorage.getItem(KEY) ?? "")}`);
  const response = await fetch(url, { ...request, headers });
  if (response.ok) return response;
  const { status } = response;
  if (status === 401) await askForKey();
  if (response.headers.get("content-type") !== "application/problem+json") {
    const isTooLarge = status === 413;
    if (isTooLarge) throw new Problem({ detail: "it is too large for the proxy in front of the service" });
    throw new TransientError(`the service answered ${status}`);
  }
  const body = await response.json();
  throw status >= 500 || [401, 408, 429].includes(status) ? new TransientError(body.detail) : new Problem(body);
}

on("submit", "#sign-in", (_, event) => {
  event.preventDefault();
  useKey(/** @type {HTMLInputElement} */ (find("#sign-in input")).value.trim());
});
on("click", "#sign-out", () => useKey(null));
find("#sign-out").hidden = !hasKey();
