"""Each slip that an operator can make with `decnef run`, with and without a study."""

import json
import shutil
import tarfile
import time
from collections import Counter
from dataclasses import replace

import pytest

from decnef.records import Confirmed
from decnef.session.session import Session
from decnef.session.verify import verify
from decnef.store.study_key import load_key, randomise
from decnef.study.names import similar_id
from decnef.training.saved import load_decoder, save_decoder
from tests.lab import SHORT_TOML, journal
from tests.study.desk import Desk, shown
from tests.support import ROOT


@pytest.fixture
def desk(tmp_path, monkeypatch):
    return Desk(tmp_path, monkeypatch)


def test_day_two_without_its_key_and_target_is_refused(desk):
    desk.say("assign --subjects p01 p02 --groups real random --out study.key")
    desk.run("--key study.key --target non_living")
    desk.tomorrow()
    message = desk.refusal("")
    assert "--confirm key" in message
    assert "--confirm target" in message
    assert "--confirm target" in desk.refusal("--key study.key")
    assert desk.folders() == ["sub-p01_day-1"]
    assert desk.run("--key study.key --target NON_LIVING").header.day == 2


def test_a_first_day_without_the_key_that_names_the_participant_is_refused(desk):
    desk.say("assign --subjects p01 p02 --groups real random --out study.key")
    desk.run("--key study.key")
    assert "--confirm key" in desk.refusal("--subject p02")
    assert not desk.run("--subject pilot").header.blinded
    assert desk.run("--subject p02 --key study.key").header.blinded


@pytest.mark.parametrize(
    ("first", "second", "what"),
    [
        ("--key a.key", "--key b.key", "key"),
        ("--key a.key", "", "key"),
        ("", "--key a.key", "key"),
        ("--group random", "", "group"),
        ("", "--group opposite", "group"),
        ("--target non_living", "", "target"),
        ("", "--protocol down.toml", "target"),
        ("", "--decoder other", "decoder"),
        ("--adapt paper", "", "protocol"),
    ],
)
def test_a_departure_is_refused_until_it_is_stated_and_is_then_journalled(
    desk, first, second, what
):
    for name in "ab":
        desk.say(f"assign --subjects p01 p02 --groups real random --out {name}.key")
    desk.write("down.toml", SHORT_TOML + '[feedback]\ndirection = "down"\n')
    desk.other_decoder()
    desk.run(first)
    desk.tomorrow()
    assert f"--confirm {what}" in desk.refusal(second)
    assert f"--confirm {what}" in desk.refusal(f"{second} --confirm no-go --out sessions/mine")
    session = desk.run(f"{second} --confirm {what} --reason asked")
    assert [(r["what"], r["reason"]) for r in journal(session.folder, "confirmed")] == [
        (what, "asked")
    ]
    desk.tomorrow()
    assert not journal(desk.run(second).folder, "confirmed")


def test_what_is_no_slip_needs_no_confirming(desk):
    desk.write("longer.toml", SHORT_TOML + "rest_s = 12\n")
    shutil.copytree("decoder", "copy")
    for flags in ("", "--target living --group real", "--decoder copy", "--protocol longer.toml"):
        desk.run(flags)
        desk.tomorrow()
    assert desk.run("--subject p02 --target non_living").header.day == 1
    forgotten = desk.say("run --decoder decoder --subject p01 --watch export --headless", 1)
    assert "--confirm protocol" in forgotten


def test_phases_are_no_departure_and_are_counterbalanced(desk):
    phases = '[[phases]]\ndirection = "up"\n[[phases]]\ndirection = "down"\n'
    desk.write("short.toml", f"counterbalance = true\n{SHORT_TOML}{phases}")
    seen = []
    for _ in range(2):
        seen += [desk.run(f"--subject {s}").header.protocol.feedback.direction for s in ("a", "b")]
        desk.tomorrow()
    assert seen == ["up", "down", "down", "up"]


@pytest.mark.parametrize("typed", ["B01", "b1", "b-01", "b01 ", "sub-b01", "ｂ０１", "b_001"])
def test_ids_that_look_alike(typed):
    assert similar_id(typed, ["a", "b01"])
    assert not similar_id(typed, [typed, "b01"])
    assert not similar_id(typed, ["b10", "b011", "b0-1x", "c01", "01"])


def test_a_lookalike_id_is_refused_and_never_shares_a_folder(desk):
    desk.run("--subject b01")
    assert "--confirm similar-id" in desk.refusal("--subject B01")
    assert desk.run("--subject B01 --confirm similar-id").header.day == 1
    assert len({name.casefold() for name in desk.folders()}) == 2
    localise = "localise --imagery --classes a b --tr 2 --mask decoder/mask.nii.gz --headless"
    assert "similar-id" in desk.say(f"{localise} --watch export --subject b1 --out sessions/l", 1)


def test_a_no_go_decoder_is_refused_once(desk):
    desk.write("short.toml", SHORT_TOML + "[training]\ngo_auc = 1.0\n")
    assert "--confirm no-go" in desk.refusal("")
    assert next(desk.run("--confirm no-go").of_type(Confirmed)).what == "no-go"
    desk.tomorrow()
    desk.run("")


def test_a_classifier_that_learns_nothing_is_refused_and_fails_the_check(desk, monkeypatch):
    desk.run("")
    desk.tomorrow()
    desk.write("short.toml", SHORT_TOML + '[classifier]\nkind = "sparse_logistic"\nc = 0.001\n')
    assert "0.50, not above 0.70" in desk.refusal("")
    loads = desk.count("decnef.study.visit_checks.load_decoder")
    said = desk.say("check --decoder decoder --protocol short.toml --watch export --headless", 1)
    assert "FAILED  decoder" in said
    assert "0.50" in said
    assert len(loads) == 1


def test_only_the_targets_that_may_be_trained_are_vouched_for(desk):
    desk.three_classes("three")
    check = "check --decoder three --protocol short.toml --watch export --headless"
    assert "for 'good'" in desk.say(check)
    for weak in ("--target weak", "--target good --group opposite"):
        assert "AUC for 'weak'" in desk.say(f"{check} {weak}", 1)
        assert "--confirm no-go" in desk.refusal(f"--decoder three {weak}")
    desk.say("assign --subjects p01 p02 --groups real --targets good weak --out k")
    said = {desk.refusal(f"--decoder three --key k --subject {s}") for s in ("p01", "p02")}
    assert len(said) == 1


def test_another_participants_decoder_is_refused(desk):
    decoder = load_decoder(desk.folder / "decoder")
    named = replace(decoder, localiser=replace(decoder.localiser, subject="p02"))
    save_decoder(named, {}, desk.folder / "named")
    assert "is p02's, not p01's" in desk.refusal("--decoder named")
    theirs = desk.run("--subject p03").folder / "decoder"
    assert "--confirm borrowed-decoder" in desk.refusal(f"--decoder {theirs}")
    desk.run("--decoder named --subject p02")
    desk.run("--decoder named --confirm borrowed-decoder")


@pytest.mark.parametrize(
    "flags",
    [
        "--group real",
        "",
        "--group random --target non_living",
        "--group random --adapt paper",
        "--group random --decoder other",
        "--group random --protocol all-static",
        "--group random --confirm group --subject p02 --out sessions/sub-p01_day-1",
        "--key study.key --confirm key",
    ],
)
def test_flags_that_differ_on_resuming_are_refused(desk, flags):
    desk.say("assign --subjects p01 p02 --groups real random --out study.key")
    desk.other_decoder()
    first = desk.run("--group random", runs=1)
    before = (first.folder / "journal.jsonl").read_bytes()
    assert "holds a session with another" in desk.refusal(flags)
    assert (first.folder / "journal.jsonl").read_bytes() == before
    assert desk.run("--group random").folder == first.folder


def test_another_donor_is_refused_on_resuming(desk):
    one, two = (desk.run(f"--subject {s} --group random").folder for s in ("a", "b"))
    desk.run(f"--group yoked --yoke {one}", runs=1)
    assert "another --yoke" in desk.refusal(f"--group yoked --yoke {two}")
    assert shown(desk.run(f"--group yoked --yoke {one}")) == shown(Session(one))


def test_a_corrected_protocol_resumes_the_same_visit(desk):
    first = desk.run("", runs=1)
    desk.write("fixed.toml", SHORT_TOML + "transfer_s = 3\n[triggers]\ndummy_pulses = 3\n")
    assert desk.run("--protocol fixed.toml", runs=0).folder == first.folder
    assert desk.opened.corrected.triggers.dummy_pulses == 3
    assert desk.run("--protocol fixed.toml --out sessions/again").header.day == 1


def test_a_day_is_a_visit_and_its_cap_holds_across_launches(desk):
    desk.write("short.toml", SHORT_TOML + "[reward]\nper_trial = 1\nmax_per_day = 6\n")
    sessions = [desk.run("--group random") for _ in range(4)]
    assert [session.header.day for session in sessions] == [1] * 4
    assert sum(
        r["reward"] for s in sessions for r in journal(s.folder, "feedback_sent")
    ) == pytest.approx(6)
    assert sessions[-1].history().earnings.day == pytest.approx(6)
    verify(sessions[1])
    second = desk.run("--group random --new-day")
    desk.tomorrow()
    assert (second.header.day, second.header.earned_before) == (2, 0)
    assert desk.run("--group random").header.day == 3


def test_the_command_that_stated_a_new_day_resumes_that_day(desk):
    desk.run("")
    assert desk.run("", runs=0).header.day == 1
    second = desk.run("--new-day", runs=1)
    assert second.header.day == 2
    assert desk.run("--new-day").folder == second.folder


def test_a_visit_runs_on_past_midnight(desk):
    desk.set_clock(time.mktime((2031, 3, 4, 23, 30, 0, 0, 0, -1)))
    desk.run("")
    desk.pass_hours(1)
    assert desk.run("").header.day == 1
    desk.pass_hours(14)
    assert desk.run("").header.day == 2


def test_the_order_is_balanced_open_and_always_has_a_donor():
    names = [f"p{n}" for n in range(8)]
    orders = [list(randomise(names, ["real", "yoked"]).groups.values()) for _ in range(300)]
    assert all(order[0] == "real" and order.count("real") == 4 for order in orders)
    for place in range(1, 8):
        assert 50 < sum(order[place] == "real" for order in orders) < 250
    with_pilot = [randomise(names, ["real", "yoked"], pilots=["x"]) for _ in range(60)]
    assert {key.groups["p0"] for key in with_pilot} == {"real", "yoked"}
    for _ in range(100):
        key = randomise(names, ["real", "yoked", "random", "opposite"], targets=["a", "b"])
        order = list(key.groups.values())
        assert order.index("real") < min(order.index("yoked"), key.lead_in)
        assert set(Counter((key.groups[n], key.targets[n]) for n in names).values()) == {1}


def test_scanning_out_of_order_is_refused_alike_in_every_group(desk):
    desk.key({"p01": "real", "p02": "yoked", "p03": "real"})
    yoked, real = (desk.refusal(f"--key study.key --subject {s}") for s in ("p02", "p03"))
    assert yoked.replace("p02", "p03") == real
    assert "--confirm order" in real
    donor = desk.run("--key study.key")
    assert shown(desk.run("--key study.key --subject p02")) == shown(donor)


@pytest.mark.parametrize("damage", ["a score", "a volume", "the header", "everything"])
def test_a_damaged_donor_does_not_single_out_the_yoked(desk, damage):
    desk.key({"p01": "real", "p02": "yoked", "p03": "real"})
    donor = desk.run("--key study.key")
    scores, path = shown(donor), donor.folder / "journal.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    word = {"a score": b"feedback_sent", "a volume": b"volume_stored"}.get(damage, b"")
    hit = [n for n, line in enumerate(lines) if word in line][
        : None if damage == "everything" else 1
    ]
    path.write_bytes(b"".join(x[:60] + b"\xff\0\n" if n in hit else x for n, x in enumerate(lines)))
    if word:
        seen = shown(desk.run("--key study.key --subject p02"))
        assert seen[:7] == scores[damage == "a score" :][:7]
        desk.run("--key study.key --subject p03")
    else:
        yoked, real = (desk.refusal(f"--key study.key --subject {s}") for s in ("p02", "p03"))
        assert yoked.replace("p02", "p03") == real


def test_a_yoked_participant_follows_their_partner_day_by_day(desk):
    desk.key({"a": "real", "b": "real", "c": "yoked", "d": "yoked"})
    for _ in range(2):
        seen = {s: shown(desk.run(f"--key study.key --subject {s}", noise=True)) for s in "abcd"}
        assert seen["a"] == seen["c"] != seen["b"] == seen["d"]
        desk.tomorrow()


def test_a_hidden_target_is_trained_and_is_in_no_file_or_message(desk):
    desk.key({"p01": "real", "p02": "real"}, {"p01": "living", "p02": "non_living"})
    assert "hides each participant's target" in desk.refusal("--key study.key --target living")
    seen = []
    for subject, target in load_key(desk.folder / "study.key").targets.items():
        session = desk.run(f"--key study.key --subject {subject}")
        assert desk.opened.setup.assigned.target == target
        files = [p for p in session.folder.iterdir() if p.is_file()]
        texts = [desk.said, *(path.read_bytes().decode("latin-1") for path in files)]
        seen.append([text.count("living") for text in texts])
    assert not any(seen[0] + seen[1])
    assert "living" not in (desk.folder / "study.key").read_text()


def test_a_session_builds_its_engine_once(desk):
    built = desk.count("decnef.session.setup.FeedbackEngine")
    desk.run("", runs=1)
    assert len(built) == 1
    desk.run("")
    assert len(built) == 2


@pytest.mark.parametrize("content", ["", "[", "7"])
def test_a_damaged_list_of_old_files_costs_nothing(desk, content):
    from decnef.study.opening import old_files

    session = desk.run("", runs=1)
    (session.folder / "old_files.json").write_text(content)
    assert old_files(session, frozenset({"a.dcm"})) == frozenset()


@pytest.mark.parametrize(
    "flags",
    [
        "--decoder decoder --protocol protocol.toml --key study.key",
        "--study sessions --key study.key",
    ],
)
def test_a_released_session_resumes_and_its_study_goes_on(tmp_path, monkeypatch, flags):
    with tarfile.open(ROOT / "tests/stored/format-1/moving-head.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    desk = Desk(tmp_path / "moving-head", monkeypatch, furnished=False)
    cut = desk.folder / "sessions/sub-p01_day-2"
    desk.set_clock(journal(cut)[0]["started_at"] + 600)
    assert "finish day 2" in desk.say("study status sessions")
    command = "run --subject p01 --watch export --headless"
    assert "was blinded" in desk.say(f"{command} {flags.replace('--key study.key', '')}", 1)
    assert "day 2, resumed" in desk.say(f"{command} {flags}")
    desk.tomorrow()
    again = (
        "run --study sessions --subject p01 --headless"
        if "--study" in flags
        else f"{command} {flags}"
    )
    assert "day 3." in desk.say(again)
    assert desk.opened.setup.carried is not None
    assert json.loads((cut / "journal.jsonl").read_bytes().splitlines()[0])["format"] == 1


def test_an_option_given_twice_is_refused_by_the_study_commands_too(desk):
    assert "given twice" in desk.say("study new s --watch a --watch b", 2)
