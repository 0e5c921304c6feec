"""What is asked about: decoding, unwrapping, parsing, sources, redaction and samples."""
