// Streamlit adds to the history for each URL parameter that it writes, so Back would take
// several presses to leave a view. This makes one entry for each action of the visitor.
(() => {
  if (Object.hasOwn(history, "pushState")) return;
  let acted = false;
  for (const type of ["pointerdown", "click", "keydown"]) {
    document.addEventListener(type, () => (acted = true), true);
  }
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    History.prototype[acted ? "pushState" : "replaceState"].apply(history, entry);
    acted = false;
  };
})();
