from playwright.sync_api import expect

from evaluator import Gate
from evaluator.exchange.decisions import add_decision
from evaluator.gate.policy import Observed
from evaluator.store.decisions import Outcome, add_outcome
from tests.support.browser import MARKS, dashboard, query, visit
from tests.support.gate import TRACE, policy_for, reply

pytestmark = MARKS


def test_a_page_left_open_turns_to_a_new_alarm_and_can_start_the_watch_anew(
    page, database, tmp_path
):
    seen = Observed(labelled=9, shown=9, wrong=0)
    given, other = (policy_for(repeats=2, max_error=error, observed=seen) for error in (0.2, 0.1))
    (path := tmp_path / "policy.json").write_text(given.to_json())

    def decide(policy, month, outcomes):
        decision = Gate(policy=policy).decide(TRACE, [reply()] * 2)
        with database.transaction():
            for day, outcome in enumerate(outcomes, start=1):
                time = f"2026-{month:02}-{day:02}T00:00:00.000000+00:00"
                changes = {"id": time, "decided_at": time, "setup": f"name {day % 3}"}
                add_decision(database, decision.model_copy(update=changes))
                add_outcome(database, Outcome(time, outcome, "a", time))

    add_decision(database, Gate().decide(TRACE, [reply()] * 5))
    with dashboard("--db", database.path, "--policy", path) as server:
        body = page.locator("body")
        visit(page, server, "monitor", rule="The default rule, on own client")
        expect(body).to_contain_text("Could not be checked: coverage is unchecked")
        visit(page, server, "monitor")
        expect(body).to_contain_text("Could not be checked: it has no stored decision")
        expect(body).not_to_contain_text("No alarm")

        decide(given, 4, ["confirmed"] * 3)
        visit(page, server, "monitor")
        expect(body).to_contain_text(f"Policy {given.id} of scripted. No alarm")

        decide(other, 3, ["refuted"] * 10 + ["confirmed"] * 2)
        expect(body).to_contain_text(f"Policy {other.id} of name 2. ALARM")
        # Two right outcomes do not end it, so it has no last day.
        expect(body).to_contain_text("83% in 12 outcomes since 2026-03-01 00:00:00 UTC, against")
        expect(body).not_to_contain_text("No alarm")

        page.get_by_label("Since (UTC)").fill("2026-04-02 00:00:00 UTC")
        page.keyboard.press("Enter")
        expect(body).to_contain_text("2 decisions, from 2026-04-02")
        expect(body).not_to_contain_text("ALARM")
        assert query(page)["since"] == "2026-04-02 00:00:00 UTC"
