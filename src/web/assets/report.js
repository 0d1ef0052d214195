// Narrows a report's probabilities to those that have every word typed in one of their names.
document.querySelector("#search")?.addEventListener("input", ({ target }) => {
  const words = /** @type {HTMLInputElement} */ (target).value.toLowerCase().split(/\s+/);
  for (const dirichlet of document.querySelectorAll("[data-names]")) {
    const names = dirichlet.getAttribute("data-names") ?? "";
    dirichlet.toggleAttribute("hidden", !words.every((word) => names.includes(word)));
  }
});
