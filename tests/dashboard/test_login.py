import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from dashboard.guard import Guard

TOKEN = "made up+token/0123456789"
STREAM = "ws://dash.test/_stcore/stream"


async def inside(scope, receive, send):
    if scope["type"] == "http":
        return await PlainTextResponse("inside")(scope, receive, send)
    socket = WebSocket(scope, receive, send)
    await socket.accept()
    return await socket.send_text("inside")


@pytest.fixture
def client():
    return TestClient(Guard(inside, ["dash.test"], TOKEN), base_url="http://dash.test")


def test_beyond_loopback_it_does_not_start_without_a_token(driftgate, monkeypatch):
    monkeypatch.delenv("DRIFTGATE_TOKEN", raising=False)
    result = driftgate("dashboard", "--host", "0.0.0.0")
    assert (result.status, "set DRIFTGATE_TOKEN" in result.err) == (2, True)


@pytest.mark.parametrize(
    "headers", [{}, {"authorization": "Bearer x"}, {"cookie": "driftgate-80="}]
)
def test_without_the_token_nothing_is_reached(client, headers):
    routes = [("GET", "/"), ("GET", "/media/a.png"), ("PUT", "/_stcore/upload_file/a/b")]
    for method, path in routes:
        response = client.request(method, path, headers=headers)
        assert (response.status_code, "inside" in response.text) == (401, False)
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(STREAM, headers=headers):
        pass


def test_a_script_sends_it_as_a_bearer_token(client):
    assert client.get("/", headers={"authorization": f"Bearer {TOKEN}"}).text == "inside"


def test_a_sign_in_outlasts_a_restart_but_not_a_new_token(client):
    client.post("/", data={"token": TOKEN})
    for token, status in ((TOKEN, 200), ("another", 401)):
        restarted = TestClient(Guard(inside, ["dash.test"], token), cookies=client.cookies)
        assert restarted.get("http://dash.test/").status_code == status


def test_a_browser_signs_in_once_and_lands_where_the_link_pointed(client):
    for wrong in ({"token": "é"}, {"token": "x" * 20_000}, {"other": TOKEN}):
        assert "That is not the token" in client.post("/", data=wrong).text
    response = client.post("/sample?id=a%20b", data={"token": f"{TOKEN} "})
    assert (response.text, response.url) == ("inside", "http://dash.test/sample?id=a%20b")
    cookie = response.history[0].headers["set-cookie"]
    assert ("HttpOnly" in cookie, "0123456789" in cookie) == (True, False)
    with client.websocket_connect(STREAM) as socket:
        assert socket.receive_text() == "inside"
    assert client.get("/", headers={"origin": "http://other.test"}).status_code == 403
