function groupByTopic(highlights) {
  const groups = {};
  for (const highlight of highlights) {
    (groups[highlight.topic] ??= []).push(highlight.text);
  }
  return Object.entries(groups);
}

function renderPanel(review) {
  const groups = groupByTopic(review.highlights);
  if (groups.length === 0) {
    return 'No matching evidence for this review.';
  }
  return groups.map(([topic, texts]) => `${topic}: ${texts.join(' | ')}`).join('\n');
}

module.exports = { renderPanel };
