// Narrows a report's probabilities to those that hold every word typed.
document.querySelector("#search")?.addEventListener("input", ({ target }) => {
  const words = /** @type {HTMLInputElement} */ (target).value.toLowerCase().split(/\s+/);
  for (const dirichlet of document.querySelectorAll(".dirichlet")) {
    const text = dirichlet.textContent.toLowerCase();
    dirichlet.toggleAttribute("hidden", !words.every((word) => text.includes(word)));
  }
});
