"""What an exported data set says about itself."""

DERIVATIVES = "derivatives/decnef"

README = """\
Real-time fMRI decoded neurofeedback, exported by decnef.

Images are as the scanner sent them, warm-up volumes included, and onsets count from the start of
the first. A volume that never arrived is all zeros, so that later ones keep their times; the
sidecar lists them, from 0, as MissingVolumes. Aborted attempts at a run are marked acq-aborted,
and complete ones that were then scanned again acq-replaced.
derivatives/decnef holds the motion and the probabilities that were computed at the time.
In a session whose SessionKind is replay, scores were computed offline and not shown to a person.
"""
SIMULATED = "\nRuns whose sidecar says Simulated come from a virtual participant, not a person.\n"
BLINDED = (
    "\nRuns whose sidecar says Blinded hold only the scores that were shown, which may be sham.\n"
    "Export again after `decnef unblind` for the group, the target and the real scores.\n"
)

PARTICIPANTS = {
    "group": {
        "Description": "Where the shown scores came from; n/a while blinded, or without feedback",
        "Levels": {
            "real": "The participant's own scores",
            "yoked": "Another participant's scores",
            "random": "Random scores",
            "opposite": "The participant's own scores for another class",
        },
    }
}

# BIDS itself defines the columns that have no description here.
EVENTS = {
    "onset": "",
    "duration": "",
    "trial_type": "The class, or induction for a feedback trial",
    "scheduled_onset": "The planned onset in seconds, from which the feedback window was timed",
    "feedback_shown": "The score sent to the display, from 0 to 1",
    "feedback": "The real score, from 0 to 1",
    "feedback_frozen": "The score under the unadapted decoder",
    "raw": "The real value in the signal's own unit, such as percent signal change",
    "decoder_version": "The decoder that gave the real score; 0 is the unadapted one",
    "drift_f1": "F1 on held-out localiser runs after this trial's adaptation",
    "displayed": "Whether the display confirmed showing the score",
    "displayed_at": "When the score appeared, in seconds",
    "reward": "Money earned",
    "event": "For a row that is no trial: press, rating, or the attention task's hit, miss or "
    "false_alarm",
    "key": "The button that was pressed",
    "response_time": "",
    "stimulus": "The text or picture on the screen",
    "question": "The question that was asked",
    "rating": "Its answer; n/a if none was given",
}
CONFOUNDS = {
    **{f"trans_{axis}": f"Shift along {axis} (RAS) from the reference, in mm" for axis in "xyz"},
    **{f"rot_{axis}": f"Rotation about {axis} from the reference, in radians" for axis in "xyz"},
    "framewise_displacement": "In mm, on a sphere of 50 mm radius",
    "match": "Correlation with the reference",
    "status": "ok, warmup, missing, unused (recorded but never decoded), or why it was rejected",
    "probability": "The target's probability under the decoder in use",
    "probability_frozen": "The target's probability under the unadapted decoder",
}
