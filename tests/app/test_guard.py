"""Only the app's own page gets an answer."""

import mimetypes
import socket

import pytest

from svbrdf.app import server
from svbrdf.app.routes import routes
from svbrdf.app.server import listen
from tests.app.client import Refused, serving


def test_every_address_needs_the_token_and_the_apps_own_host_and_origin(app, photo):
    item, port = app.bring({"a.png": photo}), app.parts.port
    requests = [("GET", "/static/main.js"), ("GET", "/viewer/viewer.js")]
    for route in routes(app.studio)[:-2]:
        requests += [(method, route.path.format(id=item["id"], upload="u", name="n")) for method in route.methods]
    foreign = [
        {"Host": f"example.test:{port}"},
        {"Host": f"127.0.0.1.example.test:{port}"},
        {"Origin": "http://example.test"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ]
    for method, path in requests:
        for start in ("", "/" + "0" * 32, app.parts.path[:-2]):
            assert app.send(method, start + path).status == 403
        for headers in foreign:
            assert app.send(method, path[1:], headers=headers).status == 403
    assert app.items() == [item]

    page = app.send("GET", "", headers={"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"})
    assert page.status == 200 and "default-src 'self'" in page.getheader("Content-Security-Policy")


def test_it_listens_on_loopback_and_explains_a_port_in_use(cli, tmp_path):
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert (listener.family, host) == (socket.AF_INET, "127.0.0.1")
        result = cli("app", "--port", port, "--no-browser", "--shelf", tmp_path)
    assert result.exit_code == 1 and f"--port {port}" in result.stderr and "choose another" in result.stderr


def test_with_snaps_the_private_file_lies_where_such_a_browser_can_read_it(tmp_path, monkeypatch):
    (tmp_path / "snap").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(server.webbrowser, "open", lambda address: None)
    with server._in_browser("address"):
        (page,) = tmp_path.glob("[!.]*/open.html")
        assert page.parent.stat().st_mode & 0o077 == 0
    assert not page.parent.exists()


def test_scripts_are_served_as_such_whatever_the_system_calls_them(tiny_model, tmp_path):
    for suffix in (".js", ".css"):
        mimetypes.add_type("text/plain", suffix)
    with serving(tmp_path, tiny_model) as app:
        for path, kind in [("static/main.js", "text/javascript"), ("viewer/viewer.css", "text/css")]:
            assert app.send("GET", path).getheader("Content-Type").startswith(kind)


def test_no_name_leads_out_of_its_folder(app, photo, tmp_path):
    item = app.bring({"a.png": photo})
    (tmp_path / "private.png").write_bytes(photo)
    for name in ("../../../out.png", str(tmp_path / "out.png"), "a/../b.png", "", "a\0.png"):
        with pytest.raises(Refused, match=r"no name of a file|NUL"):
            app.upload({name: photo})
    with pytest.raises(Refused, match="heal"):
        app.change(item, heal="../../../private.png")
    lamps = "".join(f"\n{name} {x} 0 1" for name, x in [("a.png", 1), ("b.png", -1), (tmp_path / "private.png", 0)])
    (problem,) = app.upload({"a.png": photo, "b.png": photo, "dirs.lp": f"3{lamps}".encode()})["problems"]
    assert "private.png" in problem
    assert app.send("GET", "static/../server.py").status == 404
    assert sorted(path.name for path in tmp_path.iterdir()) == ["private.png", "shelf"]


@pytest.mark.parametrize("body", [b"[", b"[1]", {"colour": 1}, {"settings": {"relief": "a"}}, {"name": " "}])
def test_a_wrong_request_is_explained_and_changes_nothing(app, photo, body):
    item = app.bring({"a.png": photo})
    with pytest.raises(Refused):
        app.ask("PATCH", f"items/{item['id']}", body)
    assert app.items() == [item]
