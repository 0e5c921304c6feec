"""How deep an answer goes: runs its verification step in a sandbox, and grades it by a rubric."""
