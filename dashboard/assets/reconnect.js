// After a restart or a long cut, the server no longer knows the page's buttons and downloads, and
// Streamlit does not draw the page again. This does, and takes no input until that is done.
(() => {
  if (window.driftgateReconnect) return;
  window.driftgateReconnect = true;

  const app = document.querySelector("[data-testid=stApp]");
  let waitingFor = null;
  const follow = () => {
    const isIdle = app.dataset.testScriptState === "notRunning";
    if (app.dataset.testConnectionState !== "CONNECTED") {
      waitingFor = "connection";
    } else if (waitingFor === "connection") {
      waitingFor = isIdle ? "start" : "end";
      // Streamlit's shortcut for Rerun. A run that was interrupted starts again by itself.
      for (const type of ["keydown", "keyup"]) {
        document.body.dispatchEvent(new KeyboardEvent(type, { key: "r", bubbles: true }));
      }
    } else if (waitingFor === "start" && !isIdle) {
      waitingFor = "end";
    } else if (waitingFor === "end" && isIdle) {
      waitingFor = null;
    }
    document.querySelector("[data-testid=stMain]").inert = ["start", "end"].includes(waitingFor);
  };
  const attributeFilter = ["data-test-connection-state", "data-test-script-state"];
  new MutationObserver(follow).observe(app, { attributeFilter });
})();
