"""The benchmark of recent answers: its checks can fail, and the agents' notes meet its targets."""

from benchmarks.recent_answers import agent_figures, blames_patched_file, opens_with_first_sentence

NOTE = "## Root cause\n\nThe **cursor** is\nnever stored. So it repeats.\n\n## Fix\nStore it."
PATCH = "diff --git a/app/job.py b/app/job.py\n"


def test_a_cause_must_open_with_the_whole_first_sentence():
    assert opens_with_first_sentence("The cursor is never stored. So it repeats.", NOTE)
    assert opens_with_first_sentence("The cursor is", NOTE) is False
    assert opens_with_first_sentence("never stored. So it repeats.", NOTE) is False
    assert opens_with_first_sentence("Store it.", "## Fix\nStore it.") is None


def test_only_a_place_in_a_patched_file_counts():
    assert blames_patched_file(["app/a.py", "app/job.py:run"], PATCH)
    assert not blames_patched_file(["repo/app/job.py", "lib/job.py", "ob.py", "run"], PATCH)


def test_real_notes_meet_the_targets(shared, tmp_path):
    lines = list(agent_figures(tmp_path))
    assert len(lines) == 3
    assert [line for line in lines if "a miss" in line] == []
