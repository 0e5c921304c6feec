// Keeps Diagnose from paying for the wrong question. The server knows nothing of a file that is
// refused or still arriving, and would send the pasted text or an earlier file in its place.
(() => {
  if (window.driftgateDiagnose) return;
  window.driftgateDiagnose = true;

  const PENDING = "[data-testid=stFileChipIconError], [data-testid=stFileChipIconSpinner]";
  const guard = (event) => {
    if (!event.target.closest(".st-key-diagnose button")) return;
    // The second click of a double click would cancel the requests, and send them again.
    if (event.detail > 1 || document.querySelector(PENDING)) event.stopImmediatePropagation();
  };
  document.addEventListener("click", guard, true);
})();
