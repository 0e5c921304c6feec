import subprocess
import sys
import tempfile

import pytest

from evaluator.common.scratch import scratch_folder

OWNER = """
import sys
from evaluator.common.scratch import scratch_folder
with scratch_folder() as folder:
    print(folder, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_folder_goes_with_its_block_but_not_what_it_links_to(temporary, tmp_path):
    (mine := tmp_path / "mine").mkdir(mode=0o755)
    (mine / "notes").write_text("mine")
    with scratch_folder() as folder:
        (folder / "link").symlink_to(mine)
        (folder / "locked/deep").mkdir(parents=True)
        (folder / "locked").chmod(0o500)
    assert not list(temporary.iterdir())
    assert ((mine / "notes").read_text(), mine.stat().st_mode & 0o777) == ("mine", 0o755)


def test_a_later_run_removes_a_folder_only_once_its_owner_is_dead(temporary):
    (temporary / "driftgate-notes").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], text=True, **pipes) as owner:
        theirs = temporary / owner.stdout.readline().strip()
        with scratch_folder() as first, scratch_folder():
            assert (theirs.is_dir(), first.is_dir()) == (True, True)
        owner.kill()
    assert theirs.is_dir()
    with scratch_folder():
        pass
    assert [path.name for path in temporary.iterdir()] == ["driftgate-notes"]
