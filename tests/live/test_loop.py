"""The room with its real threads, folder and clock, fed by plain copying."""

import os
import random
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event

import nibabel as nib
import pytest

from decnef.core.errors import DecnefError
from decnef.link.access import Access
from decnef.link.operator import Command
from decnef.live import folder_thread, loop, refit_thread
from decnef.live.loop import LiveSession, Wiring
from decnef.room.task import FeedbackTask
from decnef.scanner.folder import Folder
from decnef.scanner.snapshot import snapshot
from decnef.session import table_writer
from decnef.session.session import Session, create_session
from decnef.session.setup import feedback_setup
from decnef.signals.probability import Probability
from tests.lab import ANY_PORTS, Study, journal, wait_until
from tests.room import heads


@pytest.fixture
def watch(tmp_path):
    (tmp_path / "export").mkdir()
    return tmp_path / "export"


@contextmanager
def running(watch, name="session", **protocol):
    setup = replace(feedback_setup(heads.decoder(), heads.protocol(**protocol)), kind="live")
    folder, old, ready = watch.parent / name, snapshot(watch), Event()
    if not folder.exists():
        create_session(folder, setup)
    with socket.create_server(("127.0.0.1", 0)) as link, ThreadPoolExecutor(1) as thread:
        wiring = Wiring(watch, old, old, link, Access())
        arguments = Session(folder), FeedbackTask(setup), wiring, [], setup
        live = thread.submit(LiveSession, *arguments).result()  # the thread owns its lock
        live.result = thread.submit(live.run, ready.set)
        assert ready.wait(60)
        try:
            yield live
        finally:
            live.stop()
            with suppress(DecnefError):
                live.result.result(60)


def copy_in(folder, scan, indices=range(27), first=1, pause_s=0.0):
    folder.mkdir(exist_ok=True)
    for index in indices:
        image = nib.Nifti1Image(heads.voxels(scan, index), heads.AFFINE)
        nib.save(image, folder / f"img-{first + index:05}.nii.gz")
        time.sleep(pause_s)


def scores(watch, name="session"):
    return [record["feedback"] for record in journal(watch.parent / name, "trial_scored")]


def assert_good_run(live, watch):
    assert live.result.result(60)
    assert len(scores(watch)) == 3 and None not in scores(watch)
    assert not live.history.alarms


def test_a_counter_a_shuffle_and_a_steady_pace_all_give_the_same_scores(watch):
    with running(watch, "steady") as live:
        for scan in (3, 4):
            copy_in(watch / f"steady-{scan}", scan, pause_s=0.02)
        assert live.result.result(60)
    with running(watch, "shuffled") as live:
        for scan in (3, 4):
            indices = random.Random(scan).sample(range(27), 27)
            for index in indices:  # other names, or they would be known for copies
                image = nib.Nifti1Image(heads.voxels(scan, index), heads.AFFINE)
                nib.save(image, watch / f"shuffled{scan}_{index + 1}.nii")
            wait_until(lambda scan=scan: len(scores(watch, "shuffled")) == 3 * (scan - 2))
    copy_in(watch, 9, range(16))
    for path in watch.glob("img-*"):
        os.utime(path, (time.time() - 3600,) * 2)
    with running(watch, "counter") as live:
        copy_in(watch, 3, first=17, pause_s=0.02)
        wait_until(lambda: live.history.next_run == 2)
        time.sleep(1.5)
        copy_in(watch, 4, first=44, pause_s=0.02)
        assert live.result.result(60)
    assert len(scores(watch, "steady")) == 6
    assert scores(watch, "steady") == scores(watch, "shuffled") == scores(watch, "counter")


def test_a_hung_share_raises_an_alarm_and_stops_no_command(watch, monkeypatch):
    answers, entries = Event(), Folder.entries
    answers.set()
    monkeypatch.setattr(Folder, "entries", lambda *args: answers.wait() and entries(*args))
    monkeypatch.setattr(folder_thread, "HUNG_S", 0.5)
    with running(watch, schedule=["static"]) as live:
        copy_in(watch / "first", 3, range(5))
        wait_until(lambda: live.history.current)
        answers.clear()
        wait_until(lambda: "does not answer" in live.history.alarms.get("folder", ""))
        live.submit(Command(action="abort")).result(60)
        assert live.history.last.outcome == "aborted"
        answers.set()
        wait_until(lambda: "folder" not in live.history.alarms)
        monkeypatch.undo()
        copy_in(watch / "second", 4)
        assert_good_run(live, watch)
    with pytest.raises(DecnefError, match="has ended"):
        live.submit(Command(action="repeat")).result(60)


def test_a_folder_that_is_gone_is_reconnected(watch):
    with running(watch, schedule=["static"]) as live:
        copy_in(watch, 3, range(5))
        wait_until(lambda: live.history.current and len(live.history.current.indices) == 5)
        away = watch.rename(watch.with_name("away"))
        wait_until(lambda: "is gone" in live.history.alarms.get("folder", ""))
        away.rename(watch)
        wait_until(lambda: "folder" not in live.history.alarms)
        copy_in(watch, 3, range(5, 27))
        assert_good_run(live, watch)


def test_a_table_that_another_program_holds_is_closed_there(watch, monkeypatch):
    def held(*_):
        raise PermissionError

    with running(watch, schedule=["static"]) as live:
        monkeypatch.setattr(table_writer, "append_volumes", held)
        copy_in(watch, 3, range(5))
        wait_until(lambda: "tables" in live.history.alarms)
        monkeypatch.undo()
        wait_until(lambda: "tables" not in live.history.alarms)
        copy_in(watch, 3, range(5, 27))
        assert_good_run(live, watch)


@pytest.mark.parametrize("ending", ["stop", "last run"])
def test_an_update_that_never_returns_blocks_no_ending(watch, monkeypatch, ending):
    release = Event()
    monkeypatch.setattr(Probability, "learn", lambda *_: release.wait() and None)
    monkeypatch.setattr(refit_thread, "STUCK_S", 0.2)
    monkeypatch.setattr(loop, "LAST_UPDATES_S", 0.2)
    monkeypatch.setattr(loop, "STOPPING_S", 0.2)
    with running(watch, schedule=["adaptive"]) as live:
        copy_in(watch, 3, range(20))
        assert "run the same command" in wait_until(lambda: live.history.alarms.get("update"))
        if ending == "stop":
            wait_until(lambda: len(live.history.current.indices) == 20)
            live.stop()
            assert not live.result.result(60)
        else:
            copy_in(watch, 3, range(20, 27))
            with pytest.raises(DecnefError, match="Run the same command"):
                live.result.result(60)
    monkeypatch.undo()
    release.set()
    with running(watch, schedule=["adaptive"]) as live:
        if ending == "stop":
            copy_in(watch, 3, range(20, 27))
        assert_good_run(live, watch)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_serial_port_is_plugged_back_in(watch):
    def plug_in():
        box, end = os.openpty()
        port.unlink(missing_ok=True)
        port.symlink_to(os.ttyname(end))
        os.close(end)
        return box

    port = watch.with_name("port")
    box = plug_in()
    with running(watch, schedule=["static"], triggers__serial_port=str(port)) as live:
        port.unlink()
        os.close(box)
        wait_until(lambda: "serial" in live.history.alarms)
        box = plug_in()
        wait_until(lambda: "serial" not in live.history.alarms)
        os.write(box, b"5")
        wait_until(lambda: live.history.early)
        copy_in(watch, 3)
        assert_good_run(live, watch)
    os.close(box)


@pytest.mark.skipif(sys.platform == "win32", reason="pauses a process")
def test_ctrl_c_ends_a_session_that_is_paused_just_after_it(tmp_path):
    with Study(tmp_path).start("--headless", *ANY_PORTS) as session:
        for number in (signal.SIGINT, signal.SIGSTOP):
            session.process.send_signal(number)
        time.sleep(0.05)
        session.process.send_signal(signal.SIGCONT)
        session.finish()
