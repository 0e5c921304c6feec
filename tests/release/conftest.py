import gzip

import pytest

from tests.support.manual import CHECKOUT


@pytest.fixture
def released(db_path):
    """What version 0.1.0 wrote, with its database in place. The answers are scripted."""
    folder = CHECKOUT / "tests/fixtures/release-0.1.0"
    db_path.write_bytes(gzip.decompress((folder / "driftgate.db.gz").read_bytes()))
    return folder
