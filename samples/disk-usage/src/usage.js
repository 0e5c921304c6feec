const fs = require('fs');

function sizeOf(path) {
  const stats = fs.statSync(path, { bigint: true });
  return stats.size;
}

function totalSize(paths) {
  let total = 0;
  for (const path of paths) {
    total += sizeOf(path);
  }
  return total;
}

console.log(`${totalSize(['notes.txt'])} bytes`);
