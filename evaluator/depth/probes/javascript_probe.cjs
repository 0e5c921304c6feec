// Runs a step inside a Node program, and frames what it prints.
const assert = require('assert');

// Output that Node had queued would be lost when the program crashes.
for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking(true);

let visiting = false;
let failed = false;

function mark(event) {
  process.stdout.write(`\n@@driftgate ${event}\n`);
}

function begin() {
  visiting = true;
  failed = false;
  mark('begin');
}

function end() {
  visiting = false;
  mark(failed ? 'failed' : 'held');
}

function endAfter(error) {
  visiting = false;
  mark(error instanceof assert.AssertionError ? 'failed' : `error ${error}`);
}

globalThis.driftgateProbe = {
  fail: () => assert.fail(),

  visit(step) {
    // A step may call the very function that holds it.
    if (visiting) return;
    begin();
    try {
      step();
      end();
    } catch (error) {
      endAfter(error);
    }
  },

  async visitAwaiting(step) {
    if (visiting) return;
    begin();
    await step().then(end, endAfter);
  },
};

// Node's own console.assert only prints.
console.assert = (condition) => {
  failed ||= !condition;
};

// Steps are written as for the REPL, where these need no import.
for (const name of ['assert', 'fs', 'path', 'util']) {
  globalThis[name] ??= require(name);
}
