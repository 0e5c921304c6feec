const { PassThrough } = require('stream');

async function lookUpActor(id) {
  await new Promise((resolve) => setTimeout(resolve, 5));
  return `user-${id}`;
}

async function writeEntry(output, entry) {
  const actor = await lookUpActor(entry.actorId);
  output.write(`${actor} ${entry.action}\n`);
}

async function exportAudit(entries) {
  const output = new PassThrough();
  for (const entry of entries) {
    writeEntry(output, entry);
  }
  output.end();
  return output;
}

exportAudit([{ actorId: 4, action: 'login' }, { actorId: 9, action: 'export' }]);
