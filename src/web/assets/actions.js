// What the pages' buttons do: changes, uploads, downloads and ticks.

import { call, describe, hasKey, Problem } from "./api.js";
import { counted, find, findAll, on } from "./dom.js";
import { refresh } from "./live.js";
import { toast } from "./notices.js";
import { visit } from "./visit.js";

/** The controls whose call is under way. */
const busy = new WeakSet();

/**
 * Runs a control's call, unless its last is still under way, and then shows what the service holds.
 * @param {HTMLElement} control
 * @param {string} refused What to say before the service's reason for a refusal.
 * @param {() => Promise<unknown>} work
 */
async function attempt(control, refused, work) {
  if (busy.has(control)) return;
  busy.add(control);
  await work().catch((error) => {
    const words = error instanceof Problem ? `${refused}\n${describe(error)}` : `${describe(error)} Try again.`;
    toast(words, "failed");
  });
  if (!control.closest(".inbox")) await refresh(find("main"));
  busy.delete(control);
}

/**
 * @param {HTMLElement} button
 * @param {MouseEvent} click
 */
function change(button, click) {
  const { method, url = "", body, confirm: question, then } = button.dataset;
  // By the second click of a double one, the button may mean the opposite.
  if (click.detail > 1 || (question && !confirm(question))) return;
  attempt(button, "Nothing has changed.", async () => {
    await call(url, { method, body });
    if (then) location.hash = then;
  });
}

/** @param {HTMLInputElement} input */
function upload(input) {
  const file = input.files?.[0];
  // Otherwise choosing the same file again would fire no change event.
  input.value = "";
  if (!file) return;
  attempt(input, `Nothing was imported from ${file.name}.`, async () => {
    toast(`Importing ${file.name}…`);
    const reply = await call(input.dataset.upload ?? "", { method: "POST", body: file });
    const { steps, answers, amended, skipped, warnings } = await reply.json();
    const held = skipped ? `, and skipped ${counted(skipped, "that was", "that were")} held already` : "";
    const changed = amended ? `, amended ${counted(amended, "step", "steps")}` : "";
    const added = `${counted(steps, "step", "steps")} and ${counted(answers, "answer", "answers")}`;
    toast(`Imported ${added}${changed}${held}.${warnings.length ? ` Note that ${warnings.join("; ")}.` : ""}`);
  });
}

/**
 * A plain link cannot carry a key, so with one the file is fetched first.
 * @param {HTMLElement} link
 * @param {Event} click
 */
function download(link, click) {
  link.closest("details")?.removeAttribute("open");
  if (!hasKey()) return;
  click.preventDefault();
  attempt(link, "Nothing was downloaded.", async () => {
    const response = await call(link.getAttribute("href") ?? "");
    const name = response.headers.get("content-disposition")?.split('"')[1] ?? "";
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  });
}

/** The experiments ticked for comparing may be on other pages of the table, or outside its search. */
function showTicks() {
  const [button, { ticked }] = [find("#compare"), visit];
  const boxes = /** @type {HTMLInputElement[]} */ (findAll("[data-compare]"));
  for (const box of boxes) box.checked = ticked.has(box.dataset.compare ?? "");
  const elsewhere = ticked.size - boxes.filter((box) => box.checked).length;
  button.textContent = ticked.size ? `Compare ${ticked.size}` : "Compare";
  button.toggleAttribute("disabled", ticked.size < 2 || ticked.size > Number(button.dataset.most));
  find("#ticked").hidden = !elsewhere;
  find("#ticked span").textContent =
    `${counted(elsewhere, "ticked experiment is", "ticked experiments are")} not shown.`;
}

on("click", "[data-method]", change);
on("change", "[data-upload]", upload);
on("click", "a[download]", download);
on("change", "[data-compare]", (/** @type {HTMLInputElement} */ { checked, dataset: { compare: id = "" } }) => {
  if (checked) visit.ticked.add(id);
  else visit.ticked.delete(id);
  showTicks();
});
on("click", "#ticked button", () => {
  visit.ticked.clear();
  showTicks();
});
on("filled", "#table", showTicks);
on("click", "#compare", () => Object.assign(location, { hash: `#/compare?ids=${[...visit.ticked]}` }));
