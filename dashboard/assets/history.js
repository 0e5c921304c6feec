// Streamlit adds to the history for each name that it writes to the address, so Back would take
// several presses to leave a view. One act of the visitor's makes one entry.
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
