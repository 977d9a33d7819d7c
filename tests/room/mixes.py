"""Seeded visits in which any faults come together. `simulate(seed, folder)` repeats one."""

import random
from collections import Counter
from contextlib import suppress

from decnef.core.errors import DecnefError
from decnef.store.seal import Seal
from tests.room.checks import check
from tests.room.heads import TR_S
from tests.room.scanner import FILE_FAULTS, LAYOUTS, Scan
from tests.room.visit import Visit

SEAL = Seal("x" * 43 + "=")
TROUBLED_SCANS = 2
# The room does the same for any signal, so most visits use one that costs next to nothing.
QUICK = {"signal__kind": "amplitude"}


def simulate(seed, folder):
    """Leaves the session in `folder`, and returns counts of what happened and was checked."""
    dice = random.Random(seed)
    visit = Visit(
        folder,
        seed,
        layout=dice.choice(LAYOUTS),
        displayed=dice.random() < 0.8,
        serial=dice.random() < 0.4,
        manual_arm=dice.random() < 0.15,
        **({} if dice.random() < 0.1 else QUICK),
        setup={"seal": SEAL} if dice.random() < 0.15 else None,
    )
    operator = Operator(visit, dice)
    try:
        operator.work()
    finally:
        visit.kill()
    return check(visit, operator.forbidden, operator.required) + operator.met


class Operator:
    def __init__(self, visit, dice):
        self.visit, self.dice = visit, dice
        self.forbidden, self.required, self.met = [], [], Counter()
        self._dummies = 0

    def chance(self, name, probability):
        happens = self.dice.random() < probability
        self.met[name] += happens
        return happens

    def work(self):
        visit = self.visit
        if self.chance("share's clock is off", 0.2):
            visit.world.folder_offset += self.dice.choice([-1, 1]) * self.dice.uniform(30, 4000)
        if self.chance("old scan", 0.5):
            self.forbidden.append(visit.scanner.leave(Scan(16), age_s=3600))
        if self.chance("dummy scans", 0.15):
            self._dummies = self.dice.randint(1, 4)
        visit.has_console = self.dice.random() < 0.5
        visit.start()
        for count in range(TROUBLED_SCANS + 6):
            self.make_ready()
            if not visit.is_finished and count < TROUBLED_SCANS:
                self.between_runs()
                self.make_ready()
            if visit.is_finished:
                return
            if visit.status.phase == "done":
                visit.command("end")
                visit.wait(5)
                return
            self.troubled_scan() if count < TROUBLED_SCANS else self.clean_scan()
        raise AssertionError("clean scans did not finish the session")

    def make_ready(self):
        visit = self.visit
        visit.start().wait(2)
        if visit.room and visit.options.is_displayed and not visit.window.is_open:
            visit.window.open()
        if visit.room and visit.status.phase == "held":
            visit.command("arm")
        visit.wait(1)

    def press(self, action, **details):
        if self.visit.is_listening:
            with suppress(DecnefError):
                self.visit.command(action, **details)

    def between_runs(self):
        visit, dice = self.visit, self.dice
        if self.chance("command", 0.3):
            action = dice.choice(["repeat", "cancel_repeat", "move_on", "freeze", "roll_back"])
            self.press(dice.choice([action, "add_run"]) if self.met["command"] == 1 else action)
        if self.chance("scan on hold", 0.08):
            self.press("hold")
            self.forbidden.append(visit.scan(8))
            self.press("arm")
        if self.chance("scan while stopped", 0.08):
            visit.kill()
            self.forbidden.append(visit.scan(12, head=dice.choice(["own", "other"])))
            self.make_ready()
        if self.chance("another head", 0.08):
            self.forbidden.append(visit.scan(7, head=dice.choice(["mirrored", "other"])))
        if self.chance("another sequence", 0.05):
            self.forbidden.append(visit.scan(7, tr_s=1.0))
        if visit.scanner.scans and self.chance("series sent again", 0.12):
            visit.scanner.send_again(dice.choice(visit.scanner.scans))
            visit.wait(dice.uniform(0, 8))
        if self.chance("stray key", 0.1):
            visit.window.key()
            visit.wait(dice.uniform(0, 25))

    def clean_scan(self):
        self.press("abort")
        self.press("set_timing", dummy_pulses=self._dummies)
        self.make_ready()
        self.visit.wait(10)
        if self.visit.room and self.visit.status.phase == "waiting":
            self.required.append(self.visit.scan(dummies=self._dummies))

    def troubled_scan(self):
        visit, dice = self.visit, self.dice
        planned = visit.setup.plan(1, visit.history.protocol).n_volumes
        is_fresh = visit.status.phase == "waiting"
        scan = visit.begin_scan(planned + dice.choice([0, 0, 3]), **self.faults(planned))
        length_s, stops = scan.ends_at - visit.world.now, len(visit.stops)
        for name, probability, strike in (
            ("kill", 0.25, lambda: self.stop(visit.kill)),
            ("kill", 0.1, lambda: self.stop(visit.kill)),
            ("power cut", 0.1, lambda: self.stop(visit.cut_power)),
            ("session held up", 0.12, lambda: visit.hold_up(dice.uniform(1, 12))),
            ("window frozen", 0.12, lambda: visit.window.freeze(dice.uniform(1, 25))),
            ("window crashed", 0.05, self.crash_window),
            ("clock step", 0.1, self.step_clock),
            ("stray key", 0.05, visit.window.key),
            ("share gone", 0.05, self.unmount),
            ("scan stopped", 0.12, lambda: self.stop_scan(scan)),
            ("command", 0.1, lambda: self.press(dice.choice(["freeze", "unfreeze", "roll_back"]))),
        ):
            if self.chance(name, probability):
                early = dice.random() < 0.25
                visit.world.after(dice.uniform(0, 5 if early else length_s), strike)
        if dice.random() < 0.7:
            visit.world.after(dice.uniform(9, 20), self.follow_advice)
        visit.wait(length_s)
        visit.finish(scan, then_s=dice.uniform(10, 16))
        visit.wait(max(self._busy_until - visit.world.now, 0))
        if is_fresh and len(visit.stops) == stops + visit.is_finished and len(scan.landed) > 5:
            self.required.append(scan)

    _busy_until = 0.0

    def faults(self, planned):
        dice, faults = self.dice, {"dummies": self._dummies, "faults": {}}
        for _ in range(dice.choice([0, 0, 1, 2, 4])):
            kind = dice.choice(FILE_FAULTS)
            self.met[f"{kind} file"] += 1
            # A counter cannot show that its scan's first file is missing.
            faults["faults"][
                dice.randrange(2 * (self.visit.scanner.layout == "counter"), planned)
            ] = kind
        if self.chance("stall", 0.15):
            faults["stall"] = dice.choice([0, dice.randrange(planned)]), dice.uniform(3, 40)
        if self.chance("extra series", 0.1):
            faults["extras"] = True
        if self.chance("other pulses", 0.3):
            faults["pulses"] = dice.choice(["slice", "single", "none"])
        if self.chance("slow export", 0.12):
            faults["delay_s"] = dice.uniform(1.1, 5)
        if self.chance("missed pulses", 0.2):
            faults["missed_pulses"] = frozenset(dice.sample(range(8), dice.randint(1, 4)))
        if self.visit.scanner.layout == "numbered" and self.chance("another TR, unstated", 0.15):
            faults |= {"tr_s": 0.75 * TR_S, "states_tr": False}
        return faults

    def stop(self, how):
        down_s = self.dice.choice([1, 3, 10, 40]) * self.dice.uniform(0.5, 1.5)
        self._busy_until = max(self._busy_until, self.visit.world.now + down_s + 5)
        how()
        self.visit.world.after(down_s, self.visit.start)

    def crash_window(self):
        window = self.visit.window
        if window.is_open:
            window.close()
            self.visit.world.after(self.dice.uniform(2, 8), lambda: window.is_open or window.open())

    def step_clock(self):
        self.visit.world.wall_offset += self.dice.choice([-3600, -7, 1.3, 5, 3600])

    def unmount(self):
        disk, seconds = self.visit.disk, self.dice.uniform(1, 10)
        if self.visit.is_listening:
            disk.is_mounted = False
            self.visit.world.after(seconds, lambda: setattr(disk, "is_mounted", True))

    def stop_scan(self, scan):
        self.visit.scanner.stop(scan)
        if self.dice.random() < 0.5:
            self.press("abort")

    def follow_advice(self):
        for remedy in self.visit.status.remedies if self.visit.is_listening else ():
            if remedy.label == "Dummy scans" and remedy.command["dummy_pulses"] == self._dummies:
                self.press(**remedy.command)
