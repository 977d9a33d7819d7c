"""decnef from Python. Results are pandas tables, and bad input raises `DecnefError`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from decnef.analysis import diagnostics, paper, subjects
from decnef.analysis import power as powers
from decnef.analysis import sweep as sweeps
from decnef.analysis.cohort import Cohort
from decnef.analysis.diagnostics import Diagnostics
from decnef.analysis.paper import Analyses
from decnef.analysis.power import Power
from decnef.analysis.ranking import Sweep
from decnef.analysis.sessions import SessionTables
from decnef.analysis.subjects import Virtual
from decnef.bids.export import export_bids
from decnef.core.errors import DecnefError
from decnef.core.files import new_folder, require_new
from decnef.protocol.load import load_protocol, override
from decnef.protocol.schema import Protocol
from decnef.replay.replay import replay_runs, replay_session
from decnef.reports.folders import write_report
from decnef.reports.paper import paper_page
from decnef.reports.power import power_page
from decnef.reports.sweep import sweep_page
from decnef.session.folders import distinct, feedback_sessions, find_sessions
from decnef.session.session import Session
from decnef.session.setup import feedback_setup
from decnef.signals.decoder import Decoder
from decnef.training import fit, imported
from decnef.training.accuracy import assess
from decnef.training.localiser import read_localiser
from decnef.training.runs import RunFiles
from decnef.training.saved import load_decoder, save_decoder

__all__ = [
    "Analyses",
    "Cohort",
    "DecnefError",
    "Diagnostics",
    "Power",
    "SessionTables",
    "Sweep",
    "Virtual",
    "analyse",
    "diagnose",
    "export",
    "import_decoder",
    "open_session",
    "open_study",
    "power",
    "protocol",
    "replay",
    "report",
    "rescore",
    "sweep",
    "train",
]

Where = str | PathLike[str]
Places = Where | Sequence[Where]
Settings = Protocol | Where | None  # a bundled protocol's name, a TOML file, or the default
Runs = Sequence[tuple[Where, Where | None]]  # each run's images and events


def protocol(base: Settings = None, changes: Mapping[str, Any] | None = None) -> Protocol:
    """Load a protocol, and change some of its keys.

    Parameters
    ----------
    base : Protocol, str, path or None
        A protocol, a bundled one's name or a TOML file. None is the default protocol.
    changes : mapping, optional
        Values by dotted key, such as ``{"adaptation.threshold": 0.8}``.

    Returns
    -------
    Protocol
        For the `settings` of the other functions, which also take whatever `base` does.
    """
    loaded = base if isinstance(base, Protocol) else load_protocol(Path(base) if base else None)
    return override(loaded, changes or {})


def train(
    runs: Runs,
    mask: Places,
    classes: Sequence[str],
    out: Where,
    settings: Settings = None,
    reference: Where | None = None,
) -> pd.Series:
    """Train a decoder on localiser runs, and save it.

    Parameters
    ----------
    runs : sequence of (path, path or None)
        Each run's images and events. A signal without classes needs no events.
    mask : path or sequence of paths
        The ROI in the participant's space, or one for each ROI of the signal.
    classes : sequence of str
        The trial types to tell apart. Empty for amplitude and connectivity.
    out : path
        A new folder.
    settings : Protocol, str, path or None
        Chooses the signal, the classifier and the preprocessing.
    reference : path, optional
        An image to realign to, in place of the first volume after the warm-up.

    Returns
    -------
    pandas.Series
        The held-out metrics. Without classes, its `verdict` is ``"unmeasured"``.
    """
    require_new(Path(out))
    image = Path(reference) if reference else None
    localiser = read_localiser(_files(runs), _paths(mask), classes, protocol(settings), image)
    return _saved(fit.train(localiser), out)


def import_decoder(
    weights: Where,
    runs: Runs,
    out: Where,
    settings: Settings = None,
    *,
    intercept: float = 0.0,
    classes: Sequence[str] = (),
    space: Literal["native", "mni"] | None = None,
) -> pd.Series:
    """Make a decoder from a weight map that was made elsewhere, and save it.

    Parameters
    ----------
    weights : path
        A NIfTI image of a weight for each voxel.
    runs : sequence of (path, path or None)
        Images of the participant. The map is tested on those that have events.
    out : path
        A new folder.
    settings : Protocol, str, path or None
        Its ``normalisation.method`` is the z-score that the map expects.
    intercept : float
        Added to the log odds.
    classes : pair of str
        Positive weights favour the first. By default the protocol's ``training.classes``, or
        else ``("target", "other")``.
    space : {"native", "mni"}, optional
        By default, as the map's grid suggests.

    Returns
    -------
    pandas.Series
        The metrics. Without events, its `verdict` is ``"unmeasured"``.
    """
    require_new(Path(out))
    chosen = protocol(settings)
    names = tuple(classes) or chosen.training.classes or imported.WeightMap.classes
    found = imported.WeightMap(Path(weights), intercept, names, space)
    return _saved(imported.import_decoder(found, _files(runs), chosen), out)


def replay(
    decoder: Where,
    runs: Runs,
    out: Where,
    settings: Settings = None,
    subject: str = "anonymous",
    day: int = 1,
) -> SessionTables:
    """Score recorded runs as a new session.

    Parameters
    ----------
    decoder : path
        A decoder's folder.
    runs : sequence of (path, path)
        Each run's images and events. Each row of the events is a trial.
    out : path
        A new folder.
    settings : Protocol, str, path or None
        Chooses the target, the window and the adaptation.
    subject : str
        The participant's ID.
    day : int
        Which of their feedback days this was, from 1.

    Returns
    -------
    SessionTables
        Its trials, volumes, runs and verdict, as pandas tables.
    """
    if day < 1:
        raise DecnefError("Days count from 1. Give a day of 1 or more.")
    setup = feedback_setup(load_decoder(Path(decoder)), protocol(settings), subject, day)
    return SessionTables(replay_runs(setup, _files(runs), Path(out)))


def rescore(session: Where, settings: Settings, out: Where) -> SessionTables:
    """Ask what a session would have scored under another protocol.

    Parameters
    ----------
    session : path
        A session's folder.
    settings : Protocol, str, path or None
        The other protocol. The session's target and direction stay, unless it sets them.
    out : path
        A new folder. A study's report leaves this what-if replay out.

    Returns
    -------
    SessionTables
        Its trials, volumes, runs and verdict, as pandas tables.
    """
    return SessionTables(replay_session(Session(Path(session)), protocol(settings), Path(out)))


def open_session(folder: Where) -> SessionTables:
    """Read a session.

    Parameters
    ----------
    folder : path
        A session's folder. It may be running, or blinded.

    Returns
    -------
    SessionTables
        Its trials, volumes, runs and verdict, as pandas tables.
    """
    return SessionTables(Session(Path(folder)))


def open_study(folders: Places) -> Cohort:
    """Read the feedback sessions of a study, to say who learnt and to compare groups.

    Parameters
    ----------
    folders : path or sequence of paths
        Sessions or study folders, none of them still blinded.

    Returns
    -------
    Cohort
        Everyone's trials and verdicts, and the comparison of groups, as pandas tables.
    """
    return Cohort([SessionTables(session) for session in feedback_sessions(_paths(folders))])


def diagnose(decoder: Where, permutations: int | None = None, days: Places = ()) -> Diagnostics:
    """Check a decoder on its own localiser.

    Parameters
    ----------
    decoder : path
        A decoder's folder. It must have labelled runs.
    permutations : int, optional
        Shuffles for the permutation test. By default 99 for a quick classifier, otherwise 0.
    days : path or sequence of paths
        Labelled sessions of the same person on other days.

    Returns
    -------
    Diagnostics
        Held-out accuracy, calibration and specificity, as pandas tables.
    """
    return diagnostics.diagnose(
        load_decoder(Path(decoder)), permutations, find_sessions(_paths(days))
    )


def analyse(
    data: Places | Virtual,
    out: Where | None = None,
    *,
    transfer: Places = (),
    settings: Settings = None,
    hold_out: tuple[int, int] | None = None,
    points: int = paper.POINTS,
    classifiers: bool = True,
    jobs: int | None = None,
) -> Analyses:
    """Run the analyses of the co-adaptation paper.

    Parameters
    ----------
    data : path, sequence of paths, or Virtual
        Sessions, study folders, decoders or a virtual cohort, each with one classifier.
    out : path, optional
        A new folder for the report, figures and tables.
    transfer : path or sequence of paths
        Sessions with other labelled runs, such as imagery, matched by participant ID.
    settings : Protocol, str, path or None
        For virtual cohorts and decoders; by default ``replication-65``. Sessions keep their own.
    hold_out : (int, int), optional
        How many of a decoder's last runs stand in for feedback runs and for transfer runs.
    points : int
        Steps along each curve, at most.
    classifiers : bool
        Whether to compare all kinds of classifier, which is the slow part.
    jobs : int, optional
        Processes. By default one for each core.

    Returns
    -------
    Analyses
        The values behind each figure, and the tests, as pandas tables.
    """
    if out:
        require_new(Path(out))
    chosen = protocol(settings or "replication-65")
    people = (
        subjects.virtual_subjects(data, chosen)
        if isinstance(data, Virtual)
        else subjects.stored_subjects(_paths(data), _paths(transfer), chosen, hold_out)
    )
    found = paper.analyse(people, points, classifiers, jobs)
    if out:
        with new_folder(Path(out)) as folder:
            paper_page(found).write(folder)
    return found


def sweep(
    data: Places | Virtual,
    protocols: Sequence[Settings],
    out: Where,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    jobs: int | None = None,
    dask: str | None = None,
) -> Sweep:
    """Compare protocols by contingency, inflation and drift.

    Parameters
    ----------
    data : path, sequence of paths, or Virtual
        Sessions, study folders or a virtual cohort.
    protocols : sequence of Protocol, str, path or None
        The protocols to compare.
    out : path
        A new folder for the report, or an earlier sweep's to resume it.
    grid : mapping, optional
        Values to try by dotted key. Each protocol is run with each combination.
    jobs : int, optional
        Processes. By default one for each core.
    dask : str, optional
        The address of a Dask scheduler to run on.

    Returns
    -------
    Sweep
        The ranking, and each protocol's result on each session.
    """
    named = sweeps.grid([protocol(settings) for settings in protocols], grid or {})
    inputs = data if isinstance(data, Virtual) else feedback_sessions(_paths(data))
    found = sweeps.sweep(inputs, named, Path(out), jobs, dask)
    sweep_page(found).write(Path(out))
    return found


def power(
    decoder: Where,
    out: Where | None = None,
    *,
    settings: Settings = None,
    days: int = 3,
    learners: float = 0.7,
    cohort: Virtual | None = None,
    jobs: int | None = None,
) -> Power:
    """Estimate, by simulation, how many participants and trials a study needs.

    Parameters
    ----------
    decoder : path
        A decoder's folder. Its localiser gives the noise, and how well the classes decode.
    out : path, optional
        A new folder for the report.
    settings : Protocol, str, path or None
        The planned protocol.
    days : int
        Feedback days for each person.
    learners : float
        The share of people who learn from feedback, above 0 and up to 1.
    cohort : Virtual, optional
        The people to simulate. By default ``Virtual(16, "learner")``.
    jobs : int, optional
        Processes. By default one for each core.

    Returns
    -------
    Power
        The participants needed for each number of trials. All of it is simulated.
    """
    if out:
        require_new(Path(out))
    trained, people = load_decoder(Path(decoder)), cohort or Virtual(16, "learner")
    found = powers.power(trained, protocol(settings), people, days, learners, jobs)
    if out:
        with new_folder(Path(out)) as folder:
            power_page(found).write(folder)
    return found


def report(
    folders: Places, out: Where | None = None, permutations: int | None = None, days: Places = ()
) -> Path:
    """Write the report of a decoder, a session, several sessions or a study.

    Parameters
    ----------
    folders : path or sequence of paths
        What to report on.
    out : path, optional
        A folder for the report. By default the one given; several need it.
    permutations : int, optional
        For a decoder: shuffles for the permutation test, as in `diagnose`.
    days : path or sequence of paths
        For a decoder: labelled sessions of the same person on other days.

    Returns
    -------
    pathlib.Path
        The HTML file.
    """
    return write_report(_paths(folders), Path(out) if out else None, permutations, _paths(days))


def export(sessions: Places, out: Where, subject: str | None = None) -> None:
    """Write sessions as one BIDS data set.

    Parameters
    ----------
    sessions : path or sequence of paths
        Sessions or study folders. What-if replays of sessions among them are left out.
    out : path
        A new folder.
    subject : str, optional
        A label to replace one participant's ID.
    """
    export_bids(distinct(find_sessions(_paths(sessions))), Path(out), subject)


def _paths(places: Places) -> list[Path]:
    return [Path(places)] if isinstance(places, str | PathLike) else list(map(Path, places))


def _files(runs: Runs) -> list[RunFiles]:
    if not runs:
        raise DecnefError("There is no run. Give a pair of images and events for each.")
    return [RunFiles(Path(bold), Path(events) if events else None) for bold, events in runs]


def _saved(decoder: Decoder, out: Where) -> pd.Series:
    metrics = assess(decoder)
    save_decoder(decoder, metrics, Path(out))
    return pd.Series(metrics)
