"""What a file of a project is for, going by its path."""

import re
from collections.abc import Iterable

_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?i:(?:\w+[-_.])?tests?|specs?)|__(?:tests|snapshots|mocks)__|testdata"
    r"|[a-z]+Test)/|^t/"
)
_TEST_NAME = re.compile(
    r"(?:^|/)(?:test[-_][^/]*|tests?|[^/]*(?:[-_.]tests?|[_.]spec|[a-z\dA-Z]Tests?))\.\w+$"
)
_TEST_SUPPORT = re.compile(
    r"(?:^|/)(?:conftest|__init__|(?:\w+_)?helpers?|setup|common|support|_*fixtures?_*|__mocks__"
    r"|(?:test)?data|files|resources)[./]"
)
_NOT_PRODUCT = re.compile(
    r"^(?:docs?|examples?|bench(?:marks?)?|build|target)/|(?:^|/)(?:dist/|node_modules/|\.)"
    r"|\.(?:min\.js|d\.[cm]?ts|test-d\.ts|pyi|map|lock|sum|snap|md|rst|txt|adoc|png|jpg|gif|svg)$"
    r"|(?:^|/)(?:[A-Z_-]+|setup\.py|[\w-]+-lock\.\w+)$"
)
_NOT_CODE = re.compile(
    r"\.(?:jsonl?|ya?ml|toml|ini|cfg|conf|xml|csv|tsv|properties|gradle|mod|in|out|log|html|css)$"
    r"|(?:^|/)[^./]+$"
)


def is_test(path: str) -> bool:
    """A test, or a helper or data file of the tests.

    >>> [is_test(path) for path in ("src/cart.test.js", "tests/data/a.json", "src/latest.py")]
    [True, True, False]
    """
    return bool(_TEST_FOLDER.search(path) or _TEST_NAME.search(path)) or "conftest.py" in path


def is_product(path: str) -> bool:
    """Code or settings that can hold a bug, unlike tests, prose and what a build writes."""
    return not (is_test(path) or _NOT_PRODUCT.search(path))


def is_source(path: str) -> bool:
    """The product's code, in any language."""
    return is_product(path) and not _NOT_CODE.search(path)


def runnable_tests(paths: Iterable[str]) -> list[str]:
    """The files to give a test runner.

    >>> runnable_tests(["tests/conftest.py", "tests/test_cart.py", "tests/cart.json"])
    ['tests/test_cart.py']
    """
    code = [
        path
        for path in paths
        if is_test(path) and not (_NOT_PRODUCT.search(path) or _NOT_CODE.search(path))
    ]
    named = [path for path in code if _TEST_NAME.search(path)]
    return named or [path for path in code if not _TEST_SUPPORT.search(path)]
