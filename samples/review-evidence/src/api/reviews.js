const db = require('../db/rows.json');

function saveEvidence(reviewId, topic, quote) {
  db.evidence.push({ review_id: reviewId, topic, quote });
}

function highlightsFor(review, rows) {
  return rows
    .filter((row) => review.text.includes(row.quote))
    .map((row) => ({ topic: row.topic, text: row.quote }));
}

function getReview(id) {
  const review = db.reviews.find((candidate) => candidate.id === id);
  const rows = db.evidence.filter((row) => row.review_id === id);
  return { id, text: review.text, highlights: highlightsFor(review, rows) };
}

module.exports = { getReview, saveEvidence };
