const db = require('../db/rows.json');

function saveEvidence(reviewId, topic, quote) {
  const review = db.reviews.find((candidate) => candidate.id === reviewId);
  const span = spanIn(review.text, quote);
  if (span === null) throw new Error(`Review ${reviewId} does not hold: ${quote}`);
  db.evidence.push({ review_id: reviewId, topic, quote: span });
}

function highlightsFor(review, rows) {
  return rows
    .map((row) => ({ topic: row.topic, text: spanIn(review.text, row.quote) }))
    .filter((highlight) => highlight.text !== null);
}

function spanIn(text, quote) {
  const letters = [...quote.replace(/['’]/g, '')];
  const escaped = letters.map((letter) => letter.replace(/[.*+?^${}()|[\]\\]/, '\\$&'));
  return text.match(new RegExp(escaped.join("['’]?")))?.[0] ?? null;
}

function getReview(id) {
  const review = db.reviews.find((candidate) => candidate.id === id);
  const rows = db.evidence.filter((row) => row.review_id === id);
  return { id, text: review.text, highlights: highlightsFor(review, rows) };
}

module.exports = { getReview, saveEvidence };
