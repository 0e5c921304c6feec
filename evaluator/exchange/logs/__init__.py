"""Other tools' logs, as entries that `import` can take."""
