import gzip

import pytest

from tests.support.manual import CHECKOUT


@pytest.fixture
def inputs():
    """The samples, setups and scripted assistants from which every release's files were made."""
    return CHECKOUT / "tests/fixtures/release-0.1.0"


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.0"])
def released(request, db_path):
    """What a release wrote, with its database in place."""
    folder = CHECKOUT / f"tests/fixtures/release-{request.param}"
    db_path.write_bytes(gzip.decompress((folder / "driftgate.db.gz").read_bytes()))
    return folder
