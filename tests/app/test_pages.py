"""The app's answers, without a browser and without starting its jobs."""

import json
import tomllib

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from decnef.app import jobs
from decnef.app.protocol_form import edited, tables_of
from decnef.app.server import build_app
from decnef.app.site import Site, home_of
from decnef.protocol.load import bundled_names, known_keys, load_protocol, protocol_path
from tests.study.desk import Desk

NASTY = "-x <img src=x onerror=alert(1)> \"'&=$(a)/../{{7*7}}"


class App:
    def __init__(self, folder, monkeypatch):
        self.desk, self.site = Desk(folder, monkeypatch), Site(folder / "s")
        self.client = TestClient(build_app(self.site), base_url="http://127.0.0.1:8760")
        monkeypatch.setattr(jobs.Job, "launch", lambda job: (job.folder / "launched").touch())

    def post(self, address, headers=None, **values):
        form = {name: v if isinstance(v, list) else [v] for name, v in values.items()}
        return self.client.post(
            address, json=form, headers={"X-Token": self.site.token} | (headers or {})
        )

    def get(self, address):
        response = self.client.get(address)
        assert response.status_code == 200, response.text
        return response.text

    def job(self, response):
        return jobs.find(self.site.folder, response.json()["go"].rpartition("/")[2])

    def save_protocol(self, address="/protocol", **values):
        version = self.get("/protocol").partition('name="version" value="')[2][:64]
        return self.post(address, **{"version": version} | values).json()


@pytest.fixture
def app(tmp_path, monkeypatch):
    app = App(tmp_path, monkeypatch)
    created = app.post("/create", protocol_file='"../short.toml"', watch=str(tmp_path / "export"))
    assert created.json() == {"go": "/"}
    return app


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Token": ""},
        {"X-Token": "guess"},
        {"Origin": "http://site.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Host": "site.example:8760", "Origin": "http://site.example:8760"},
        {"Host": "127.0.0.1.site.example"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Length": "999999999"},
    ],
)
def test_another_page_cannot_drive_it(app, headers):
    assert app.post("/add", headers, id="p01").status_code == 403
    assert not app.site.study().participants
    assert app.post("/add", {"Origin": "http://127.0.0.1:8760"}, id="p01").status_code == 200


def test_another_page_cannot_read_or_frame_it(app):
    for headers in (
        {"Host": "site.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ):
        response = app.client.get("/", headers=headers)
        assert response.status_code == 403
        assert app.site.token not in response.text
    assert "frame-ancestors 'none'" in app.client.get("/").headers["content-security-policy"]


def test_only_reports_and_pictures_inside_the_study_are_served(app):
    for name in ("s/report.html", "s/study.key", "s/.hidden.html", "outside.html"):
        app.desk.write(name, "content")
    response = app.client.get("/files/report.html")
    assert response.text == "content"
    assert response.headers["content-security-policy"].startswith(
        "sandbox allow-scripts allow-downloads;"
    )
    outside = (app.desk.folder / "outside.html").as_posix()
    for name in (
        "study.key",
        "study.json",
        ".hidden.html",
        "%2e%2e/outside.html",
        "..%5Coutside.html",
        outside,
        "%00.html",
    ):
        assert app.client.get(f"/files/{name}").status_code == 400, name


def test_users_text_stays_text_in_pages_commands_and_folders(app):
    app.post("/add", id=NASTY, target=NASTY)
    app.save_protocol(name=NASTY, **{"screen.cue": NASTY})
    job = app.job(app.post("/localiser", id=NASTY))
    preview = app.save_protocol("/protocol/preview")["preview"]
    for page in (
        preview,
        *map(
            app.get, ("/", home_of(NASTY), "/protocol", "/protocol?view=text", f"/job/{job.name}")
        ),
    ):
        assert "<img src=x" not in page
        assert "onerror=alert" in page
    assert f"--subject={NASTY}" in job.order.arguments
    assert (app.site.folder / job.order.session).parent == app.site.folder
    assert load_protocol("s/protocol.toml").screen.cue == NASTY


def test_a_slip_is_put_to_the_operator_and_needs_a_reason(app):
    app.post("/add", id="b01")
    assert "looks like" in app.post("/add", id="B01").json()["slips"]
    app.post("/decoder", id="b01", decoder="../decoder")
    app.save_protocol(**{"training.go_auc": "1"})
    start = {"id": "b01", "seen": "0"}
    assert 'value="no-go"' in app.post("/visit", **start).json()["slips"]
    assert "why" in app.post("/visit", **start, confirm="no-go").json()["error"]
    assert not jobs.in_the_room(app.site.folder)
    job = app.job(app.post("/visit", **start, confirm="no-go", reason="a pilot"))
    assert {"--confirm=no-go", "--reason=a pilot", "--out=sub-b01_day-1"} < set(job.order.arguments)


def test_a_second_click_or_an_old_page_starts_nothing(app):
    app.desk.say("study add s p01 --decoder decoder")
    job = app.job(app.post("/visit", id="p01", seen="0"))
    for address in ("/visit", "/localiser", "/check", "/rehearse"):
        assert "still running" in app.post(address, id="p01", seen="0").json()["error"]
    app.desk.run("--study s --subject p01")
    job.end("done")
    assert "Reload" in app.post("/visit", id="p01", seen="0").json()["error"]
    assert "Add a session to day 1" in app.get(home_of("p01"))
    assert "type the word" in app.post("/unblind", word="yes").json()["error"]


def test_a_mistyped_id_is_corrected_in_its_place(app):
    for name in ("p1x", "p2"):
        app.post("/add", id=name)
    assert "looks like" in app.post("/rename", id="p1x", new="P02").json()["error"]
    app.post("/rename", id="p1x", new="p1")
    assert list(app.site.study().participants) == ["p1", "p2"]


def test_a_folder_of_sessions_opens_and_gets_a_protocol(tmp_path, monkeypatch):
    app = App(tmp_path, monkeypatch)
    first = app.desk.run("--target non_living --out s/one")
    assert "non_living" in app.get("/")
    assert not (tmp_path / "s/study.json").exists()
    assert "go" in app.save_protocol(**{"reward.per_trial": "2"})
    app.post("/setup", watch="../export")
    app.desk.tomorrow()
    second = app.desk.run("--study s --subject p01")
    assert (second.assigned.target, second.header.protocol.reward.per_trial) == ("non_living", 2)
    assert second.header.protocol.timing == first.header.protocol.timing


def test_the_form_has_every_key_but_the_constants():
    names = {f.name.replace(".0.", ".") for table in tables_of("") for f in table.fields}
    tables = {key.partition(".")[0] for key in known_keys() if "." in key}
    left_out = set(known_keys()) - names - tables
    assert {key for key in left_out if not key.endswith("constants")} == {"format", "trials.listed"}


@pytest.mark.parametrize("name", bundled_names())
def test_each_design_goes_through_the_form_and_has_a_preview(tmp_path, monkeypatch, name):
    text = protocol_path(name).read_text(encoding="utf-8")
    values = {field.name: field.value for table in tables_of(text) for field in table.fields}
    assert edited(text, values) == text
    retyped = "format = 1\n"
    for _ in range(3):  # a new phase appears after each save
        retyped = edited(retyped, values)
    (tmp_path / f"{name}.toml").write_text(retyped, encoding="utf-8")
    assert load_protocol(tmp_path / f"{name}.toml") == load_protocol(name)
    app = App(tmp_path, monkeypatch)
    app.post("/create", design=name, scanner="emulator")
    assert "<svg" in app.save_protocol("/protocol/preview")["preview"]


def test_values_are_read_as_people_type_them():
    text = "# Mine\n[Timing]\nRest_S = 3  # short\nfixation_s = 1\n[[phases]]\ndays = 2\n"
    typed = {
        "schedule": "[static; adaptive  rest]",
        "timing.rest_s": " 4,5 ",
        "timing.fixation_s": "",
        "feedback.window_s": ".5, 11",
        "screen.buttons": "1\r\n\r\n2",
        "screen.waiting_text": "Still\r\nplease",
        "screen.cues": 'a = "A"',
        "phases.0.days": "",
    }
    result = edited(text, typed)
    assert "# Mine" in result
    assert "# short" in result
    assert tomllib.loads(result) == {
        "schedule": ["static", "adaptive", "rest"],
        "Timing": {"Rest_S": 4.5},
        "feedback": {"window_s": [0.5, 11]},
        "screen": {"buttons": ["1", "2"], "waiting_text": "Still\nplease", "cues": {"a": "A"}},
    }


def test_a_bad_value_or_an_old_page_saves_nothing(app):
    before = (app.site.folder / "protocol.toml").read_bytes()
    assert "'timing.rest_s'" in app.save_protocol(**{"timing.rest_s": "soon"})["error"]
    assert "not found" in app.save_protocol(**{"screen.cue": "absent.png"})["error"]
    assert "TOML" in app.save_protocol(text="a = ")["error"]
    assert "Reload" in app.save_protocol(version="old", name="x")["error"]
    assert (app.site.folder / "protocol.toml").read_bytes() == before
    app.desk.write("s/protocol.toml", "[timing]\nrest_s = 'x'")
    assert 'name="text"' in app.get("/protocol")


def test_whatever_is_typed_gets_an_answer(app):
    names = [field.name for table in tables_of("") for field in table.fields]
    odd = st.sampled_from(
        ["-1", "1e999", "nan", "[[", "a = 1", "0", "true", "1979-05-27", "\0", "{}"]
    )

    @given(st.sampled_from(names), odd | st.text(max_size=8))
    def check(name, text):
        assert app.save_protocol("/protocol/preview", **{name: text}).keys() <= {"preview", "error"}
        assert app.post("/setup", watch=text, monitor=text, pictures=text).status_code in (200, 400)

    check()
    json.loads((app.site.folder / "study.json").read_bytes())


def test_a_failed_check_shows_each_cause_and_no_way_on(app):
    app.post("/add", id="p01")
    job = app.job(app.post("/check", id="p01"))
    job.log_file.write_text(
        "FAILED  folder    It is gone.\nok      disk      9\nError: Not ready.\n"
    )
    job.end("failed")
    page = app.get(f"/job/{job.name}")
    assert 'class="alarm">Folder: It is gone.<' in page and "Continue" not in page
