from dataclasses import replace

from evaluator import Gate
from evaluator.exchange.decisions import add_decision
from evaluator.gate.policy import Observed
from tests.support.gate import TRACE, policy_for, reply, rival
from tests.support.pages import charts, open_page, rerun, text, widget


def test_it_draws_a_departure_in_a_database_with_no_sweep(launch, database):
    assert "No decision is stored yet" in text(open_page(launch, "monitor"))
    seen = Observed(labelled=200, shown=190, wrong=2)
    policy = policy_for(repeats=2, max_error=0.1, observed=seen)
    gate = Gate(policy=policy)
    shown, withheld = gate.decide(TRACE, [reply()] * 2), gate.decide(TRACE, [reply(), rival()])
    for day, decision in enumerate([shown] * 20 + [withheld] * 20):
        time = f"2026-{3 + day // 20:02}-{1 + day % 20:02}T00:00:00+00:00"
        add_decision(database, decision.model_copy(update={"id": f"d{day}", "decided_at": time}))
    add_decision(database, Gate().decide(TRACE, [reply()] * 5))

    app = open_page(replace(launch, policy=policy), "monitor")
    assert "Coverage: 0% in 20 decisions since 2026-04-01 00:00:00 UTC, against 95%" in text(app)
    coverage = charts(app)[0]
    assert coverage["data"][0]["y"] == [1, 0]
    calibrated, alarm = coverage["layout"]["shapes"]
    assert (calibrated["y0"], alarm["x0"][:10]) == (0.95, "2026-04-01")

    app = rerun(widget(app.selectbox, "Rule").set_value("The default rule, on own client"))
    assert "Could not be checked: coverage is unchecked" in text(app)
    assert f"ALARM under another rule: Policy {policy.id} of scripted." in text(app)

    unused = open_page(replace(launch, policy=policy_for(repeats=3)), "monitor")
    assert "Could not be checked: it has no stored decision" in text(unused)
    assert "No alarm" not in text(unused)
    assert "which is no date" in text(
        rerun(widget(unused.text_input, "Since (UTC)").set_value("x"))
    )
