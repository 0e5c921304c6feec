"""`printed/run` is real programs' output; `printed/typed` is written from the formats."""

from pathlib import Path

import pytest

from benchmarks.real_crashes import measure
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.trace import file_name
from evaluator.loading.samples import read_crashes

FOLDER = Path(__file__).parents[1] / "fixtures" / "printed"
PYTEST_FAILURES = [
    "ValueError shop.py:2",
    "AssertionError test_shop.py:15",
    "AssertionError test_shop.py:20",
]
SETUP_ERROR, DID_NOT_RAISE = "ConnectionError test_shop.py:7", "Failed test_shop.py:28"
NODE_FAILURES = ["AssertionError a.test.js:2", "TypeError a.test.js:3"]
# For each language and file, the error type and origin of every crash.
EXPECTED = {
    "python": {
        "run/ipython_chain.log": ["ValueError shop.py:2"],
        "run/py_fault.log": ["Segmentation fault segv.py:3"],
        "run/py_groups.log": ["RuntimeError shop.py:2"],
        "run/py_pool.log": ["KeyError shop.py:2"],
        "run/py_pydantic.log": ["pydantic_core._pydantic_core.ValidationError val.py:5"],
        "run/py_rich.log": ["ValueError shop.py:2"],
        "run/py_unittest.log": ["AssertionError ut.py:4", "AssertionError ut.py:6"],
        "run/pytest_collect.log": ["SyntaxError test_broken.py:2"],
        "run/pytest_line.log": [
            "ConnectionError None",
            "ValueError shop.py:9",
            *PYTEST_FAILURES[1:],
            DID_NOT_RAISE,
        ],
        "run/pytest_long.log": [SETUP_ERROR, *PYTEST_FAILURES, DID_NOT_RAISE],
        "run/pytest_short.log": [SETUP_ERROR, *PYTEST_FAILURES, DID_NOT_RAISE],
        "run/pytest_long.xml": [*PYTEST_FAILURES, SETUP_ERROR, DID_NOT_RAISE],
        "typed/ipython_old.log": ["KeyError shop.py:2"],
        "typed/lambda_python.log": ["KeyError app.py:7"],
        "typed/lambda_python_json.log": ["KeyError app.py:7"],
        "typed/py_compiled.log": ["KeyError etl.py:22"],
        "typed/py_generated.log": ["sqlalchemy.exc.OperationalError m.py:9"],
        "typed/py_launcher.log": ["ModuleNotFoundError None"],
        "typed/py_unindented.log": ["shop.models.DoesNotExist app.py:2"],
        "typed/structlog.log": ["ValueError shop.py:2"],
    },
    "javascript": {
        "run/node_aggregate.log": ["AggregateError agg.js:1"],
        "run/node_assert.log": ["AssertionError as.js:1"],
        "run/node_emitter.log": ["Error None"],
        "run/node_module.log": ["Error mod.js:1"],
        "run/node_spec.log": NODE_FAILURES,
        "run/node_tap.log": NODE_FAILURES,
        "run/node_syntax.log": ["SyntaxError bad.js:1"],
        "typed/chrome.log": ["TypeError app.js:12"],
        "typed/deno.log": ["NotFound main.ts:1"],
        "typed/firefox_console.log": ["TypeError cart.js:14"],
        "typed/jest.log": ["None cart.test.js:6", "TypeError cart.js:2"],
        "typed/lambda_node.log": ["TypeError index.js:9"],
        "typed/mocha.log": ["AssertionError cart.js:6", "TypeError cart.js:2"],
        "typed/node_custom_class.log": ["NotFound orders.js:4"],
        "typed/node_earlier_error.log": ["PoolTimeout pool.js:2"],
        "typed/pino.log": ["RangeError pool.js:4"],
        "typed/safari.log": ["TypeError pins.js:48"],
        "typed/safari_console.log": ["TypeError cart.js:14"],
        "typed/vitest.log": ["TypeError cart.ts:2"],
    },
    "java": {
        "run/java_default.log": ["M$Oops M.java:2"],
        "typed/ecs_json.log": ["java.io.IOException Spool.java:7"],
        "typed/gradle.log": [
            "java.lang.IllegalStateException Store.java:4",
            "org.opentest4j.AssertionFailedError CartTest.java:14",
        ],
        "typed/java_earlier_error.log": ["shop.QuotaExceeded Quota.java:3"],
        "typed/lambda_java.log": ["java.lang.RuntimeException Body.java:8"],
        "typed/log4j_json.log": ["java.lang.IllegalStateException Feed.java:31"],
        "typed/maven.log": [
            "org.opentest4j.AssertionFailedError CartTest.java:14",
            "java.lang.NullPointerException Cart.java:9",
        ],
        "typed/sentry_api.log": ["java.lang.IllegalStateException Feed.java:31"],
        "typed/spring.log": ["org.postgresql.util.PSQLException Orders.java:22"],
    },
    "go": {
        "typed/gin.log": ["panic cart.go:21"],
        "typed/go_deadlock.log": ["fatal error main.go:5"],
        "typed/go_http.log": ["panic main.go:14"],
        "typed/go_test.log": ["panic cart.go:8"],
        "typed/go_trimpath.log": ["panic main.go:11"],
        "typed/zap.log": ["None sync.go:31"],
    },
    "rust": {
        "run/rust_full.log": ["panic m.rs:2"],
        "run/rust_plain.log": ["panic m.rs:2"],
        "run/rust_test.log": ["panic m.rs:2", "panic m.rs:4"],
        "typed/rust_anyhow.log": ["Error main.rs:6"],
        "typed/rust_old.log": ["panic main.rs:4"],
    },
    "ruby": {
        "typed/rails.log": ["ActiveRecord::RecordNotFound orders_controller.rb:4"],
        "typed/rspec.log": ["NoMethodError cart.rb:3"],
        "typed/ruby_cause.log": ["LoadFailed app.rb:2"],
        "typed/ruby_highlight.log": ["NoMethodError app.rb:2"],
        "typed/ruby_reversed.log": ["ZeroDivisionError app.rb:2"],
    },
    "php": {
        "typed/laravel.log": ["App\\Exceptions\\PriceException Item.php:6"],
        "typed/monolog.log": ["RuntimeException Cart.php:12"],
        "typed/php_memory.log": ["Fatal error export.php:41"],
        "typed/php_type_error.log": ["TypeError cart.php:3"],
        "typed/phpunit.log": ["DivisionByZeroError Cart.php:12"],
    },
    "csharp": {
        "typed/aspnet.log": ["Microsoft.Data.SqlClient.SqlException Orders.cs:31"],
        "typed/csharp_chinese.log": ["System.NullReferenceException Cart.cs:12"],
        "typed/csharp_driver.log": [
            "Microsoft.EntityFrameworkCore.DbUpdateException OrderService.cs:52"
        ],
        "typed/csharp_release.log": ["System.FormatException :None"],
        "typed/serilog.log": ["System.NullReferenceException Orders.cs:14"],
        "typed/unity.log": ["NullReferenceException Player.cs:21"],
    },
    "native": {
        "run/asan_uaf.log": ["heap-use-after-free uaf.cpp:8"],
        "run/gdb_abort.log": ["SIGABRT uaf.cpp:3"],
        "run/lsan.log": ["memory leaks leak.c:3"],
        "run/ubsan.log": ["runtime error uaf.cpp:6"],
        "typed/lldb.log": ["EXC_BAD_ACCESS roster.c:5"],
        "typed/tsan.log": ["data race count.c:4"],
        "typed/valgrind.log": ["Invalid read cart.c:6"],
    },
}
CASES = [(name, language) for language, files in EXPECTED.items() for name in files]


def summary(parsed):
    origin = parsed.origin and f"{file_name(parsed.origin.file or '')}:{parsed.origin.line}"
    return f"{parsed.error_type} {origin}"


def test_every_fixture_has_an_expectation():
    names = {path.relative_to(FOLDER).as_posix() for path in FOLDER.glob("*/*")}
    assert names == {name for name, _ in CASES}


@pytest.mark.parametrize(("name", "language"), CASES)
def test_each_crash_has_its_type_and_origin(name, language):
    traces = [parse_trace(sample.trace) for sample in read_crashes((FOLDER / name).read_bytes())]
    assert [summary(parsed) for parsed in traces] == EXPECTED[language][name]
    assert {parsed.language for parsed in traces} == {language}


def test_a_reversed_ruby_backtrace_takes_no_frames_from_the_next():
    trace = (FOLDER / "typed" / "ruby_reversed.log").read_text()
    (sample,) = read_crashes(f"{trace}restarting\n{trace}")
    assert (sample.trace, sample.metadata["occurrences"]) == (trace.strip("\n"), 2)


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ("Error: x\n  at get (core.mjs:9:1)\n  at f (cart.ts:8:1)", "Error cart.ts:8"),
        ("a.Gone\n\tat py4j.Gateway.invoke(Gateway.java:282)", "a.Gone None"),
    ],
)
def test_a_framework_is_not_the_origin(trace, expected):
    assert summary(parse_trace(trace)) == expected


def test_real_traces_are_read_rightly(shared):
    stated, misses = measure(shared / "real-crashes" / "crashes.jsonl")
    assert stated == {"language": 399, "error_type": 320, "frames_expected": 320}
    assert len({miss[0] for miss in misses}) <= 0.02 * 320, misses


@pytest.mark.parametrize(
    ("text", "language", "error_type", "lines"),
    [
        (
            'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g(',
            "python",
            None,
            [3],
        ),
        ('  File "a.py", line 3, in f\n    g()\nKeyError: 1', "python", "KeyError", [3]),
        ("\tat a.B.c(B.java:4)\n\tat a.B.d(B.ja", "java", None, [4]),
        ("Caused by: a.Gone: x\n\tat a.B.c(B.java:4)", "java", "a.Gone", [4]),
        ("TypeError: x\n    at f (a.js:2:1)\n    at g (a.j", "javascript", "TypeError", [2]),
        ('{"stack": "TypeError: x\\n    at f (a.js:2:1)\\n    at', "javascript", "TypeError", [2]),
        ("<testsuite><failure>a.Gone: x\n\tat a.B.c(B.java:4)\n\tat", "java", "a.Gone", [4]),
        ("java.lang.OutOfMemoryError: Java heap space", "java", "java.lang.OutOfMemoryError", []),
    ],
)
def test_a_cut_off_trace_gives_what_is_there(text, language, error_type, lines):
    parsed = parse_trace(read_crashes(text)[-1].trace)
    assert (parsed.language, parsed.error_type) == (language, error_type)
    assert [frame.line for frame in parsed.frames] == lines


@pytest.mark.parametrize(
    "text",
    [
        "The page is blank since the deploy\nat 12:30:45",
        "It breaks\nin config.load()\nI think. See cart.py:14",
        "#1 priority (urgent)\n#2 the login page",
        "app.rb:3:in `require': warning: already loaded",
    ],
)
def test_prose_has_no_stack(text):
    (sample,) = read_crashes(text)
    parsed = parse_trace(sample.trace)
    assert (sample.trace, parsed.language, parsed.frames) == (text, None, ())


def test_rows_are_those_of_the_text_as_given():
    text = (
        'noise\nweb-1  | Traceback (most recent call last):\nweb-1  |   File "a.py", line 3, in f\n'
    )
    parsed = parse_trace(text + "web-1  |     g()\nweb-1  | KeyError: 1")
    assert parsed.origin.rows == range(2, 4)


def test_a_library_is_the_application_in_its_own_tests():
    trace = "java.io.IOException\n\tat com.google.gson.Gson.read(Gson.java:9)\n\tat "
    assert parse_trace(trace + "shop.CartTest.a(CartTest.java:2)").origin.line == 2
    assert parse_trace(trace + "com.google.gson.GsonTest.a(GsonTest.java:2)").origin.line == 9


def test_a_crash_quoted_in_a_message_is_not_a_second_crash():
    inner = r"""'Traceback (most recent call last):\n  File "b.py", line 9, in g\nKeyError: 1'"""
    outer = f'Traceback (most recent call last):\n  File "a.py", line 3, in f\nOSError: {inner}'
    assert [sample.trace for sample in read_crashes(outer)] == [outer]


@pytest.mark.parametrize(
    "message",
    ['{\n  "message": "Not Found"\n}', 'x\n in {"tags": ["a", "b"]}', 'x\n["a", "b"]'],
)
def test_json_in_a_message_stays_there(message):
    trace = f"Error: {message}\n    at get (api.js:4:9)"
    assert read_crashes(trace)[0].trace == trace


PYTHON_START = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PYTHON_START + "INFO Restarting\nListening", ["None a.py:3"]),
        ('{\n "stack": [\n  "Error: x",\n  "  at f (a.js:1:1)",\n ],\n}', ["Error a.js:1"]),
        (PYTHON_START + "error: bad escape", ["error a.py:3"]),
        (PYTHON_START + 'shop.Rejected: {"message": "a\\nb"}', ["shop.Rejected a.py:3"]),
        ("Uncaught TypeError: x\n    f http://localhost:3000/a.js:4", ["TypeError a.js:4"]),
        ("PHP Fatal error:  Uncaught Exception: a in /a.php:3", ["Exception a.php:3"]),
        (
            "PHP message: PHP Fatal error:  Uncaught Exception: a in /a.php:3 Stack trace: "
            "#0 /b.php(4): f() #1 {main} thrown in /a.php on line 3",
            ["Exception a.php:3"],
        ),
        (
            '{"errorMessage": "x", "errorType": "Function<NoMethodError>", '
            '"stackTrace": ["/var/task/f.rb:4:in `handler\'"]}',
            ["NoMethodError f.rb:4"],
        ),
        (
            "a.rb:2:in `f': x (RuntimeError)\n\tfrom a.rb:9:in `<main>'\n"
            "a.rb:5:in `g': y (ArgumentError)\n\tfrom a.rb:12:in `<main>'",
            ["RuntimeError a.rb:2", "ArgumentError a.rb:5"],
        ),
        (
            "web_1  | TypeError: x\nweb_2  | RangeError: y\n"
            "web_1  |     at f (a.js:1:1)\nweb_2  |     at g (b.js:2:1)",
            ["TypeError a.js:1", "RangeError b.js:2"],
        ),
    ],
)
def test_forms_that_are_easily_misread(text, expected):
    assert [summary(parse_trace(sample.trace)) for sample in read_crashes(text)] == expected
