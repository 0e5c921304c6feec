"""Builds a git repository for a test."""

from evaluator.code.history import git
from tests.support.file_trees import write_tree


def commit(root, files, message="Change"):
    """Commit the files, of which None deletes one, and return the hash."""
    write_tree(root, {name: text for name, text in files.items() if text is not None})
    for name in (name for name, text in files.items() if text is None):
        (root / name).unlink()
    if not (root / ".git").exists():
        git(root, "init", "-q")
    git(root, "add", "--", *files)
    who = (
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    )
    git(root, *who, "commit", "-q", "-m", message)
    return git(root, "rev-parse", "HEAD").decode().strip()
