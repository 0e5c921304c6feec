// Streamlit makes a clickable chart pannable, so Plotly would swallow every swipe. Plotly never
// sees the touch: the browser scrolls, and still turns a tap into a click.
(() => {
  if (window.dgTouch) return;
  window.dgTouch = true;
  const keepFromPlotly = (event) => {
    if (event.target.closest?.(".js-plotly-plot")) event.stopPropagation();
  };
  document.addEventListener("touchstart", keepFromPlotly, { capture: true, passive: true });
})();
