"""From a sample and a setup to a request."""
