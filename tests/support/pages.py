"""Draws the dashboard's pages in this process, with no browser."""

import html
import json
import re

from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash


def _script(launch):
    from dashboard.app import main

    main(launch)


def open_page(launch, name, **query):
    app = AppTest.from_function(_script, args=(launch,), default_timeout=600)
    app.query_params.update(query)
    return go_to(app, name)


def go_to(app, name):
    # AppTest.switch_page knows only pages that are files.
    app._page_hash = calc_hash(name)
    return rerun(app)


def rerun(app_or_widget):
    app = app_or_widget.run()
    assert not app.exception, "\n".join([*app.exception[0].stack_trace, app.exception[0].message])
    return app


def markup(app):
    return "\n".join(element.proto.body for element in app.main.get("html"))


def text(app):
    """What the page's own templates say."""
    visible = re.sub(r"<(style|script)>.*?</\1>|<[^>]+>", " ", markup(app), flags=re.DOTALL)
    return " ".join(html.unescape(visible).split())


def charts(app):
    return [json.loads(element.proto.spec) for element in app.get("plotly_chart")]


def widget(widgets, label):
    [found] = [one for one in widgets if one.label == label]
    return found
