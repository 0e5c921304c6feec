const { loadSettings, stylesheet } = require('./theme');

console.log(stylesheet(loadSettings()));
