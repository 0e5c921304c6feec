const fs = require('fs');

function readEvents(path) {
  const events = [];
  for (const line of fs.readFileSync(path, 'utf8').split('\n')) {
    if (!line.trim()) continue;
    events.push(JSON.parse(line));
  }
  return events;
}

function balanceAfter(events) {
  return events.reduce((balance, event) => balance + event.amount, 0);
}

console.log(balanceAfter(readEvents('events.ndjson')));
