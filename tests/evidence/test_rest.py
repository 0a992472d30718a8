import http.client
import json
import threading

import pytest
from dragoman.errors import InputError
from dragoman.server import rest

TOKEN = "a token of some length"


@pytest.fixture
def serve(relay):
    started = []

    def start(token=""):
        listener, server = rest.listen("127.0.0.1", 0, token), rest.server(None, token)
        port, thread = listener.getsockname()[1], threading.Thread(target=server.run, args=([listener],))
        thread.start()
        started.append((server, thread))

        def request(path, method="GET", **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            answered = reply.status, json.loads(reply.read())
            connection.close()
            return answered

        return request

    yield start
    for server, thread in started:
        server.should_exit = True
        thread.join()


def test_every_route_answers_as_the_command_line_does(serve, relay):
    request = serve()
    given = {"target": "Link", "text": "/function", "capture": "one-frame", "other": "one-frame"}
    for route in request("/v1/routes")[1]["routes"]:
        values = given | ({"other": "send"} if route["path"] == "/v1/path" else {})
        status, body = request(route["path"] + "?" + "&".join(f"{name}={values[name]}" for name in route["required"]))
        assert status == 200, (route["path"], body)
    assert request("/v1/explain?build_id=relay-1&address=0xffffffff81000203") == (200, relay("explain", "route"))
    failing = ("/v1/explain", "/v1/search?q=a&limit=x", "/v1/explain?target=nothing", "/v1/nothing")
    assert [request(path)[0] for path in failing] == [400, 400, 404, 404]
    assert request("/v1/stats", "POST")[0] == 405


def test_host_origin_and_token_are_checked(serve):
    request = serve()
    assert request("/v1/stats", Host="localhost:1")[0] == 200
    for headers in ({"Host": "localhost.example"}, {"Origin": "http://example.test"}, {"Origin": "null"}):
        assert request("/v1/stats", **headers)[0] == 403
    request = serve(TOKEN)
    assert [request("/v1/stats", Authorization=f"Bearer {given}")[0] for given in ("", "wrong", TOKEN)] == [
        401,
        401,
        200,
    ]
    with pytest.raises(InputError, match="needs a token"):
        rest.listen("0.0.0.0", 0, "")
