const fs = require('fs');

const MARKER = 'index.pid';

async function rebuild(section) {
  fs.writeFileSync(MARKER, String(process.pid), { flag: 'wx' });
  try {
    await new Promise((resolve) => setTimeout(resolve, 5));
    fs.appendFileSync('index.txt', `${section}\n`);
  } finally {
    fs.unlinkSync(MARKER);
  }
}

async function rebuildAll(sections) {
  for (const section of sections) await rebuild(section);
  return sections.length;
}

rebuildAll(['guides', 'reference']).then((count) => console.log(`${count} sections`));
