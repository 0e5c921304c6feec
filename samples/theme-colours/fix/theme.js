const fs = require('fs');

function readJson(name) {
  return JSON.parse(fs.readFileSync(`config/${name}.json`, 'utf8'));
}

function loadSettings() {
  const stage = process.env.NODE_ENV || 'default';
  return { ...readJson('default'), ...readJson(stage) };
}

function stylesheet(settings) {
  const { accent, background } = settings.theme;
  return `body { color: ${accent}; background: ${background}; }`;
}

module.exports = { loadSettings, stylesheet };
