"""The MATLAB client, in Octave."""

import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from decnef import display
from decnef.core.clock import live_time
from decnef.link.messages import End, Flip, Hello, Onset, Response, Step, Trigger
from tests.display.stage import Stage
from tests.lab import wait_until
from tests.support import program


@contextmanager
def octave(folder, script):
    (folder / "task.m").write_text(script, encoding="utf-8")
    client = str(Path(display.__file__).parent)
    command = [program("octave-cli"), "--quiet", "--path", client, folder / "task.m"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as task:
        try:
            yield task
        finally:
            task.kill()


def test_the_client_keeps_time_while_busy_and_outlives_a_lost_session(tmp_path):
    stage = Stage()
    stage.plan([Step(start_s=0, screen="fixation"), Step(start_s=9, screen="cue", text="あ")])
    script = f"""
        link = DecnefLink('127.0.0.1', {stage.port});
        while isempty(link.plan), link.update(); pause(0.01); end
        disp(link.plan.steps(2).text);
        link.trigger();
        pause(2);  % the clock's message waits unread
        for n = 1:100, link.update(); pause(0.01); end
        link.onset('target', 'face', 'window_s', [4 10]);
        while isnan(link.score(1)), pause(0.01); end
        link.flipped('feedback', 1, 'score', link.score(1));
        link.pressed('2', []);
        link.rated('Sûr?', NaN, 1);
        link.flipped('feedback', 2, 'score', link.score(2), 'colour', 'red');
        while ~link.ended, link.update(); pause(0.01); end
        printf('%s|%s', link.farewell, link.errors{{1}});
    """
    with octave(tmp_path, script) as task:
        with closing(stage):
            wait_until(lambda: stage.of(Trigger))
            began_at = live_time()
            stage.start()
            [onset] = wait_until(lambda: stage.of(Onset))
            came_s = next(at for message, at in stage.heard if message is onset) - began_at
            assert onset.time_s == pytest.approx(came_s, abs=0.5)
            assert (onset.target, onset.window_s) == ("face", (4, 10))
            stage.score(0.75)
            wait_until(lambda: stage.of(Response, question="Sûr?", rating=None))
            assert stage.of(Response, key="2", trial=None) and stage.flip("feedback").score == 0.75
        stage.peers[0].close()
        with closing(Stage(port=stage.port)) as resumed:
            wait_until(lambda: resumed.of(Hello) and resumed.of(Flip, score=0.75))
            resumed.send(End(message="Bye"))
            said = task.stdout.read()
    assert said.startswith("あ\nBye|") and "colour is not a field" in said
