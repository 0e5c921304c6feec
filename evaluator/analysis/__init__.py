"""The one path from raw replies to metrics, shared by every report and the gate."""
