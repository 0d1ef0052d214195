// The form that changes an experiment's settings. It sends only what was edited, so another admin's changes stay.

import { call } from "./api.js";
import { find, findAll, on } from "./dom.js";
import { faultList } from "./faults.js";
import { refresh } from "./live.js";
import { dismiss, toast } from "./notices.js";

/** @typedef {HTMLInputElement | HTMLSelectElement} Field */

/** @param {Field} field */
function isEdited(field) {
  if (field instanceof HTMLInputElement) return field.value !== field.defaultValue;
  return [...field.options].some((option) => option.selected !== option.defaultSelected);
}

/**
 * An option's value is JSON. An empty field is null, which restores the default.
 * @param {Field} field
 */
function valueIn(field) {
  if (field.value === "") return null;
  if (field instanceof HTMLInputElement) return field.type === "number" ? field.valueAsNumber : field.value;
  const chosen = [...field.selectedOptions].map((option) => JSON.parse(option.value));
  return field.multiple ? chosen : chosen[0];
}

/** @param {HTMLFormElement} form */
function mergePatch(form) {
  /** @type {Record<string, unknown>} */
  const patch = {};
  for (const field of /** @type {Field[]} */ (findAll("[name]", form)).filter(isEdited)) {
    const [group, name] = field.name.split(".");
    patch[group] = name ? Object.assign(patch[group] ?? {}, { [name]: valueIn(field) }) : valueIn(field);
  }
  return patch;
}

on("submit", "#settings", async (/** @type {HTMLFormElement} */ form, event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  const outcome = find("#outcome");
  form.ariaBusy = "true";
  outcome.replaceChildren();
  dismiss();
  try {
    await call(form.dataset.url ?? "", { method: "PATCH", body: JSON.stringify(mergePatch(form)) });
    if (await refresh(find("main"))) form.reset();
    toast("The settings are saved.");
  } catch (error) {
    outcome.append(faultList(error));
    outcome.focus();
  }
  form.ariaBusy = null;
});
