from pathlib import Path

from webhooks import dispatch

print(dispatch(Path("request.json").read_bytes()))
