import contextlib
import threading

import httpx
import pytest

from evaluator.service.address import listen
from evaluator.service.admission import Admission
from evaluator.service.app import Service
from evaluator.service.records import Records
from evaluator.service.server import Server
from evaluator.service.spending import DailyLedger, MeteredGate
from evaluator.store.database import open_database


@pytest.fixture
def served(db_path):
    """Starts the real server in a thread, and gives a client of it."""
    with contextlib.ExitStack() as stack:

        def start(setup=None, *, queue=64, token=None, deadline_s=None, policy=None, **caps):
            database = stack.enter_context(open_database(db_path, create=True))
            gate = MeteredGate(DailyLedger(Records(database), **caps), setup=setup, policy=policy)
            server = Server(Service(gate, deadline_s), Admission(queue, 1, token=token))
            listener = stack.enter_context(listen("127.0.0.1", 0))
            thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            client = httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)
            client.server = server
            return stack.enter_context(client)

        yield start
