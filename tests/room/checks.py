"""What must hold after any visit, judged by what the scanner and the window really did."""

from collections import Counter, defaultdict
from itertools import count

import pytest

from decnef.session.history import History
from decnef.session.verify import verify
from tests.room.heads import TR_S

# A frame, a pulse's jitter and the room's own allowance for a cue that is on time.
TOLERANCE_S = 0.3
ABOUT_TIME = ("offset", "lag", "start", "triggers", "tr")
LOST_START = "the first triggers may have been missed"
FIRST_CUE_BEAT = 7


def check(visit, forbidden=(), required=()):
    """`forbidden` scans must be no run, and `required` ones must be. Returns what was checked."""
    session = visit.close()
    records = list(session.records())
    history = History(session.header, records)
    scans = _scans_of_attempts(visit, records)
    assert not set(scans.values()) & set(forbidden), "a scan that is no run was taken for one"
    assert set(required) <= set(scans.values()), "a run was not taken"
    assert len(set(scans.values())) == len(scans), "one scan made two runs"
    counts = Counter(runs=len(scans))
    for key, scan in scans.items():
        counts["volumes"] += _check_volumes(visit, history.attempts[key], scan, records)
        counts += _check_trials(visit, history.attempts[key], scan)
    _check_money(visit, history, records)
    if len(visit.stops) > 1:  # an engine that was never stopped gives the same record
        assert not any(verify(session).largest_difference.values()), "resuming changed a result"
    return counts


def _scans_of_attempts(visit, records):
    scans = defaultdict(set)
    for record in records:
        if record.type == "volume_stored":
            scans[record.run, record.attempt].add(visit.scanner.volumes[record.crc32][0])
    assert all(len(found) == 1 for found in scans.values()), "a run holds two scans' volumes"
    assert all(scan.head == "own" for (scan,) in scans.values()), "another head was stored"
    return {key: scan for key, (scan,) in scans.items()}


def _check_volumes(visit, attempt, scan, records):
    own = [r for r in records if r.type == "volume_stored" and r.where == attempt.started.where]
    stored = {visit.scanner.volumes[record.crc32][1]: record for record in own}
    assert len(stored) == len(own), "a volume was stored twice"
    if visit.scanner.layout != "counter" or 0 in scan.landed:
        assert all(index == record.index for index, record in stored.items()), "misnumbered"
    planned = visit.setup.plan(1, attempt.protocol).n_volumes
    for index, at in scan.landed.items():
        if at < visit.stops[-1][0] - 2 and index < planned:
            assert index in stored, f"volume {index} was lost"
            is_in_turn = all(at < later + 0.5 for i, later in scan.landed.items() if i > index)
            assert stored[index].used or not is_in_turn or index >= attempt.horizon, "unused"
            assert index < attempt.horizon or attempt.outcome == "aborted" or attempt.closed == 3
    return len(stored)


def _check_trials(visit, attempt, scan):
    counts, where = Counter(), tuple(attempt.started.where.values())
    true_index = {
        f.stored.index: visit.scanner.volumes[f.stored.crc32][1] for f in attempt.volumes.values()
    }
    for number, trial, facts in attempt.reached():
        if facts.scored.feedback is None:
            assert facts.sent.score is None and facts.sent.reward == 0
            assert facts.adapted is None, "a trial with no score was learnt from"
            counts["unscored"] += 1
            continue
        counts["scored"] += 1
        if not visit.options.is_displayed:
            continue
        cues = visit.window.cues[*where, number]
        assert cues, "a trial was scored although its cue never appeared"
        # What the engine takes for each volume's time after the cue, against the truth.
        errors = [
            max(
                abs(scan.acquired_at(true_index[index]) - cue - (index * TR_S - trial.onset_s))
                for index in facts.scored.volumes
            )
            for cue in cues
        ]
        if (error_s := min(errors)) <= TOLERANCE_S:
            continue
        is_hidden = any(_is_hidden(each, scan) for each in errors)
        if _was_warned(visit, scan, attempt, _is_about_time):
            counts["off after an alarm"] += 1
        elif is_hidden and _was_warned(visit, scan, attempt, lambda _, text: LOST_START in text):
            counts["off after a notice"] += 1
        else:
            assert is_hidden and _cannot_be_told(scan), f"trial {number} is {error_s:.2f} s off"
            counts["off with no sign"] += 1
    return counts


def _is_hidden(error_s, scan):
    """Whether it is whole TRs that the export is late by, which alone can hide a lost pulse."""
    trs = round(error_s / TR_S)
    return abs(error_s - trs * TR_S) < TOLERANCE_S and scan.delay_s > (trs - 0.25) * TR_S


def _is_about_time(name, text):
    """An alarm that is still up from the run before is repeated as a notice."""
    return name in ABOUT_TIME or "No triggers are arriving" in text or "Volumes come every" in text


def _cannot_be_told(scan):
    """Pulses and files that are, until the first cue, just those of a sound scan that began later.

    The scanner itself sent no first pulses, lost no others, and its export is late by as many TRs.
    """
    lost = next(beat for beat in count() if beat not in scan.missed_pulses)
    others = {beat for beat in scan.missed_pulses if lost < beat < FIRST_CUE_BEAT + lost}
    return scan.pulses in ("volume", "slice") and lost and not others


def _was_warned(visit, scan, attempt, is_warning):
    where = attempt.started.where.values()
    shown = [at for number in attempt.shown for at in visit.window.cues[*where, number]]
    first_at = min((at for at in shown if at > scan.began_at), default=0)
    # An alarm cannot come while decnef is stopped or held up, or before the scan's files do.
    first_at = max(first_at, visit.first_chance(sorted(scan.landed.values())[:6][-1]) + 1)
    return any(
        scan.began_at < at < first_at and is_warning(name, text) for at, name, text in visit.alarms
    )


def _check_money(visit, history, records):
    sent = [record for record in records if record.type == "feedback_sent"]
    scores = {(r.run, r.attempt, r.trial): r.score for r in sent}
    assert len(scores) == len(sent), "a trial was paid twice"
    assert history.earnings.day == pytest.approx(sum(score or 0 for score in scores.values()))
    if not visit.cuts:
        assert all(scores.get(key) == disk for key, disk in visit.window.disks.items())
    if visit.window.farewell and history.last:
        assert f"{history.earnings.day:.2f}" in visit.window.farewell


def outcomes(visit):
    return [(*key, attempt.outcome) for key, attempt in visit.history.attempts.items()]


def scores(visit, attempt=-1):
    attempt = list(visit.history.attempts.values())[attempt]
    return [facts.sent.score for _, _, facts in attempt.reached()]


def alarms(visit):
    return [name for _, name, _ in visit.alarms if name != "notice"]


def said(visit, words):
    return any(words in text for _, _, text in visit.alarms)


def assert_good_run(visit, forbidden=()):
    """The last run is whole, each of its trials was scored at its cue, and no alarm is left."""
    assert visit.history.last.outcome == "complete"
    assert len(scores(visit)) == 3 and None not in scores(visit)
    assert not visit.history.alarms
    last, scan = visit.history.last, visit.scanner.scans[-1]
    for number, trial, facts in last.reached() if last.started.displayed else ():
        key = (*last.started.where.values(), number)
        shown_s = visit.window.cues[key][-1] - scan.acquired_at(0)
        assert shown_s == pytest.approx(trial.onset_s, abs=TOLERANCE_S)
        assert visit.window.disks[key] == facts.sent.score
    check(visit, forbidden)
