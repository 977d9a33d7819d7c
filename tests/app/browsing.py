"""An operator with `decnef open` and a real browser.

Set DECNEF_SCREENSHOTS to a folder to keep a picture of each page that the tests `look` at.
"""

import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.lab import browser_page, journal, wait_until
from tests.support import DECNEF

expect.set_options(timeout=180_000)
SHORT = {
    "schedule": "static",
    "timing.baseline_volumes": "4",
    "timing.trials_per_run": "3",
    "timing.feedback_s": "7.5",
    "timing.rest_s": "4",
    "reward.per_trial": "0,5",
    "localiser.runs": "2",
    "localiser.trials_per_class": "3",
    "localiser.pictures_per_trial": "8",
    "localiser.rest_s": "6",
    "training.window_s": "4, 12",
}


class Operator:
    def __init__(self, page, folder, environment=None):
        self.page, self.folder, self._environment = page, folder, environment
        self.errors, self.app = [], None
        page.set_default_timeout(180_000)
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("console", lambda m: "Content Security" in m.text and self.errors.append(m.text))

    def open_app(self):
        self.app = subprocess.Popen(
            [*DECNEF, "open", "--port", "0"],
            cwd=self.folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        lines = iter(self.app.stdout.readline, "")
        self.address = next(line for line in lines if "http" in line).split()[-1]
        self.page.goto(self.address)

    def processes(self, *words):
        """Those of this study whose command has all of `words`."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = Path(process.cwd()).is_relative_to(self.folder.resolve())
                if is_ours and set(words) <= set(process.cmdline()) and process.pid != os.getpid():
                    found.append(process)
        return found

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def fill(self, label, text):
        self.page.get_by_label(label).fill(text)

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def look(self, name):
        folder = os.environ.get("DECNEF_SCREENSHOTS")
        for width, height in ((1920, 1080), (1280, 720)):
            self.page.set_viewport_size({"width": width, "height": height})
            if folder:
                self.page.wait_for_timeout(200)
                self.page.screenshot(path=Path(folder) / f"app-{name}-{width}.png")
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width

    def create(self, speed, screen, blinded=True):
        self.page.get_by_label("The emulator").check()
        self.fill("Times faster", str(speed))
        self.page.get_by_label("Participant's screen").select_option(screen)
        if blinded:
            self.page.get_by_label("Draw each participant's").check()
            self.fill("Hidden targets", "living, non_living")
            self.fill("Planned participants", "2")
        self.look("create")
        self.press("Create the study")
        self.sees("Before the first participant")

    def edit_protocol(self, values):
        self.follow("Protocol")
        self.sees("One trial")
        self.look("protocol")
        self.page.locator("details").evaluate_all("all => all.forEach(d => d.open = true)")
        for name, text in values.items():
            self.page.locator(f'[name="{name}"]').fill(text)
        self.press("Save")
        expect(self.page.get_by_role("status")).to_be_visible()

    def add(self, subject):
        self.follow("Participants")
        self.fill("New participant's ID", subject)
        self.press("Add")
        expect(self.page.get_by_role("link", name=subject, exact=True)).to_be_visible()

    def visit(self, subject):
        self.follow("Participants")
        self.follow(subject)

    def to_console(self):
        expect(self.page.get_by_role("link", name="Open the console")).to_be_visible()
        self.look("running")
        self.follow("Open the console")

    def end(self, button, headline):
        expect(self.page.locator("#phase")).to_contain_text("All runs are done")
        self.press(button)
        expect(self.page.locator("#phase")).to_contain_text(headline)
        self.follow("Back to the study")
        self.done()

    def done(self):
        expect(self.page.get_by_role("link", name=re.compile("Continue|Go back"))).to_be_visible()
        assert self.page.locator(".state").inner_text() == "Done", self.page.locator(
            "#log"
        ).inner_text()
        self.look("done")
        self.follow("Continue")

    def localiser(self, subject, other_mask=None):
        self.visit(subject)
        self.look("new-participant")
        self.press("Start the localiser")
        self.to_console()
        self.end("End and train", "Decoder ready")
        self.sees("held-out runs")
        wait_until(lambda: self.page.locator(".overlay").evaluate("image => image.naturalWidth"))
        self.look("approve")
        if other_mask:
            self.page.get_by_text("It does not").click()
            self.fill("their own masks", other_mask)
            self.look("reject")
            self.press("Train again")
            self.done()
            assert (self.folder / f"sub-{subject}_localiser/rejected-1/decoder").is_dir()
        self.press("Approve the mask")
        self.sees("Start day 1")

    def kill_in_mid_run(self, session, command="run"):
        """Once the first trial has its score."""
        wait_until(lambda: journal(session, "feedback_sent"), 300)
        (visit,) = self.processes("decnef", command)
        visit.kill()
        assert not journal(session, "run_ended")


@contextmanager
def operator_in(folder, environment=None):
    with browser_page() as page:
        operator = Operator(page, folder, environment)
        try:
            operator.open_app()
            yield operator
            assert not operator.errors
        finally:
            for process in operator.processes("-m"):
                with suppress(psutil.Error):
                    process.kill()
            operator.app.communicate()
            for log in sorted(folder.glob(".jobs/*/log.txt")):
                print(log.read_text(encoding="utf-8"))
