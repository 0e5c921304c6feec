"""Wraps a trace as logs, terminals and services do. Each function takes and returns text."""

import csv
import html
import io
import json
from xml.sax.saxutils import escape


def _each_line(template):
    def wrap(text):
        lines = enumerate(text.split("\n"))
        return "\n".join(template.replace("{n}", f"{n % 1000:03}") + line for n, line in lines)

    return wrap


def _flattened(text):
    return text.replace("\\", "\\\\").replace("\n", "\\n").replace("\t", "\\t")


def _interleaved(text):
    return "\n".join(f"web-1  | {line}\ndb-1   | checkpoint" for line in text.split("\n"))


def _docker(text):
    records = ({"log": line + "\n", "stream": "stderr"} for line in text.split("\n"))
    return "\n".join(map(json.dumps, records))


def _go_test(text):
    events = (
        {"Action": "output", "Package": "shop", "Test": "TestCart", "Output": f"{line}\n"}
        for line in text.split("\n")
    )
    return "\n".join(map(json.dumps, events))


def _cloudwatch(text):
    events = [{"timestamp": n, "message": line} for n, line in enumerate(text.split("\n"))]
    return json.dumps({"events": events}, indent=4)


def _journal(text):
    return "\n".join(json.dumps({"_PID": "7", "MESSAGE": line}) for line in text.split("\n"))


def _split_lines(text):
    stamp = "2026-03-09T14:07:31.1Z stderr"
    return "\n".join(f"{stamp} P {line[:9]}\n{stamp} F {line[9:]}" for line in text.split("\n"))


def _csv_export(text):
    sheet = io.StringIO()
    csv.writer(sheet, lineterminator="\n").writerows([["@timestamp", "@message"], ["1", text]])
    return sheet.getvalue()


def _junit(body):
    return (
        '<?xml version="1.0"?>\n<testsuite name="all">\n<testcase name="passes"/>\n'
        f'<testcase name="fails"><failure message="failed">{body}</failure></testcase>\n'
        "</testsuite>"
    )


def _buried(text):
    noise = "\n".join(
        f"2026-03-09 14:07:31,{n:03} INFO served /a.py:{n} at once" for n in range(40)
    )
    return f"{noise}\n{text}\n{noise}"


PREFIXES = {
    "timestamps": _each_line("2026-03-09T14:07:31.{n}Z "),
    "jenkins": _each_line("[2026-03-09T14:07:31.{n}Z] "),
    "gitlab": _each_line("2026-03-09T14:07:31.{n}000Z 01E "),
    "github_cli": _each_line("test\tRun the tests\t2026-03-09T14:07:31.{n}Z "),
    "compose": _interleaved,
    "kubectl": _each_line("[pod/web-7d9c/app] "),
    "container_runtime": _split_lines,
    "journald": _each_line("Mar 09 14:07:31 app01 shop[2214]: "),
    "heroku": _each_line("2026-03-09T14:07:31.{n}+00:00 app[web.1]: "),
    "logcat": _each_line("03-09 14:07:31.{n}  8412  8412 E Shop: "),
    "pm2": _each_line("0|shop     | "),
    "buildkit": _each_line("#12 3.{n} "),
    "maven": _each_line("[ERROR] "),
    "ant": _each_line("    [junit] "),
    "airflow": _each_line("[2026-03-09 14:07:31,{n}] {subprocess.py:93} INFO - "),
    "aws_tail": _each_line("2026-03-09T14:07:31.{n}+00:00 ecs/web/3f2a9c "),
    "wildfly": _each_line("14:07:31,{n} ERROR [stderr] (default task-1) "),
    "dropwizard": _each_line("! "),
    "turbo": _each_line("web:test: "),
    "quotation": _each_line("> "),
    "indentation": _each_line("    "),
}
WRAPPERS = PREFIXES | {
    "colours": lambda text: "\n".join(f"\x1b[1;31m{line}\x1b[0m" for line in text.split("\n")),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "json_log": lambda text: json.dumps({"level": "error", "msg": "failed", "exception": text}),
    "json_message": lambda text: json.dumps({"severity": "ERROR", "message": f"failed\n{text}"}),
    "json_pretty": lambda text: json.dumps({"error": {"stack": text.split("\n")}}, indent=2),
    "json_string": json.dumps,
    "docker_json": _docker,
    "go_test_json": _go_test,
    "journal_json": _journal,
    "cloudwatch": _cloudwatch,
    "logfmt": lambda text: f"level=error err={json.dumps(text, ensure_ascii=False)} retry=1",
    "flattened": _flattened,
    "syslog": lambda text: (
        "Mar  9 14:07:31 a shop[1]: " + text.replace("\n", "#012").replace("\t", "#011")
    ),
    "markdown": lambda text: f"## It fails\n\nSee `old.py:3`.\n\n```text\n{text}\n```\n\nThanks!",
    "web_page": lambda text: f"<html><body><pre>{html.escape(text)}</pre></body></html>",
    "csv_export": _csv_export,
    "junit": lambda text: _junit(escape(text)),
    "junit_cdata": lambda text: _junit(f"<![CDATA[{text}]]>"),
    "buried": _buried,
}
