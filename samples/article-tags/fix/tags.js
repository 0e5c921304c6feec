function collectTags(articles) {
  const tags = new Set();
  for (const article of articles) {
    for (const tag of article.tags) {
      tags.add(tag.toLowerCase());
    }
  }
  return tags;
}

function tagLinks(articles) {
  const tags = [...collectTags(articles)];
  return tags.map((tag) => `<a href="/tags/${tag}">${tag}</a>`).join(' ');
}

console.log(tagLinks([{ tags: ['News', 'Rail'] }, { tags: ['rail'] }]));
