// What the pages' buttons do: answers and their undoing, changes, uploads and downloads.

import { call, describe, find, hasKey } from "./api.js";
import { isSettled, refresh } from "./live.js";

/**
 * The answers given on this visit, the latest last.
 * @type {{ words: string, url: string }[]}
 */
const answers = [];
let isAnswering = false;

/**
 * @param {string} words
 * @param {boolean} canUndo
 */
function toast(words, canUndo = false) {
  find("#toast span").textContent = words;
  find("#undo").hidden = !canUndo;
  find("#toast").hidden = false;
}

/**
 * Shows why `work` failed, if it does, and then what the service holds now.
 * @param {() => Promise<unknown>} work
 */
async function attempt(work) {
  await work().catch((error) => toast(describe(error)));
  await refresh(find("main"));
}

/** @param {HTMLElement} button */
export async function answer(button) {
  const query = button.closest(".query");
  if (!(query instanceof HTMLElement) || isAnswering || !isSettled()) return;
  const [{ query: url = "", source = "" }, { state }] = [query.dataset, button.dataset];
  isAnswering = true;
  await attempt(async () => {
    const verdict = state === undefined ? { declined: true } : { state };
    await call(url, "PUT", JSON.stringify({ ...verdict, source }));
    const words = state === undefined ? "You said that you don’t know." : `You answered ${state}.`;
    answers.push({ words, url: `${url}?${new URLSearchParams({ source })}` });
    toast(words, true);
  });
  isAnswering = false;
  if (!query.isConnected) find("main").focus({ preventScroll: true });
}

export async function undo() {
  const latest = answers.pop();
  if (!latest) return;
  await attempt(async () => {
    await call(latest.url, "DELETE").catch((error) => {
      answers.push(latest);
      throw error;
    });
    const earlier = answers.at(-1);
    toast(earlier ? `Undone. Before that: ${earlier.words}` : "Undone.", earlier !== undefined);
  });
}

/** @param {HTMLElement} button */
export function change({ dataset: { method, url = "", body, confirm: question, then } }) {
  if (question && !confirm(question)) return;
  attempt(async () => {
    await call(url, method, body);
    if (then) location.hash = then;
  });
}

/** @param {HTMLInputElement} input */
export function upload(input) {
  const file = input.files?.[0];
  if (!file) return;
  toast(`Importing ${file.name}…`);
  attempt(async () => {
    const { steps, answers, skipped } = await (await call(input.dataset.upload ?? "", "POST", file)).json();
    toast(`Imported ${steps} steps and ${answers} answers, and skipped ${skipped} that were held already.`);
  }).then(() => Object.assign(input, { value: "" }));
}

/**
 * A plain link cannot carry a key, so with one the file is fetched first.
 * @param {HTMLElement} link
 * @param {Event} click
 */
export function download(link, click) {
  link.closest("details")?.removeAttribute("open");
  if (!hasKey()) return;
  click.preventDefault();
  attempt(async () => {
    const response = await call(link.getAttribute("href") ?? "");
    const name = response.headers.get("content-disposition")?.split('"')[1] ?? "";
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  });
}
