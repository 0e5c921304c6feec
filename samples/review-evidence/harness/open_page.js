const { getReview } = require('./api/reviews');
const { renderPanel } = require('./web/panel');

for (const id of [811, 812]) {
  const panel = renderPanel(getReview(id));
  console.log(`Page /reviews/${id} shows: ${panel}`);
  if (panel.startsWith('No matching evidence')) process.exitCode = 1;
}
