"""Code that runs inside the sandbox, around each visit to a verification step."""
