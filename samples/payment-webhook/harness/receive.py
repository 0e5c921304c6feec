from pathlib import Path
from webhooks import dispatch

dispatch(Path("earlier_request.json").read_bytes())
print(dispatch(Path("request.json").read_bytes()))
