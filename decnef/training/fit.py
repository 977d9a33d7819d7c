"""From a localiser's raw ROI series to a fitted decoder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from decnef.core.errors import DecnefError
from decnef.core.trials import RoiRun
from decnef.core.volume import Floats, Ints
from decnef.decoding.classifiers import fit_samples
from decnef.decoding.model import LinearModel, Samples
from decnef.preprocessing.normalisation.calibration import shared_direction
from decnef.preprocessing.normalisation.methods import Calibration, calibrate
from decnef.preprocessing.normalisation.tracking import TrackingCalibration
from decnef.protocol.load import as_published, override
from decnef.protocol.schema import Protocol
from decnef.signals.decoder import Decoder, Localiser, Readout
from decnef.signals.registry import check_roi_count, signal_named
from decnef.training.states import label_volumes, pools_others


def train(localiser: Localiser) -> Decoder:
    """The same localiser always gives the same decoder."""
    rois = localiser.rois.values() if localiser.classes else ()
    localiser = replace(localiser, protocol=as_published(localiser.protocol))
    runs, classes, protocol = localiser.runs, localiser.classes, localiser.protocol
    readouts = tuple(
        fit_readout(within(runs, roi), classes, protocol, localiser.roi[roi]) for roi in rois
    )
    return Decoder(fingerprint(localiser, readouts), localiser, readouts)


def within(runs: Sequence[RoiRun], roi: slice) -> list[RoiRun]:
    return [replace(run, values=run.values[:, roi]) for run in runs]


def under(decoder: Decoder, protocol: Protocol) -> Decoder:
    """The decoder as it is, unless a complete `protocol` asks for it to be trained otherwise."""
    check_roi_count(protocol, len(decoder.localiser.rois))
    if signal_named(protocol.signal.kind).needs_classes and not decoder.readouts:
        raise DecnefError(
            f"The signal '{protocol.signal.kind}' needs a classifier, and this decoder has only "
            "ROIs. Train one with --classes and --events."
        )
    imported = decoder.is_imported
    fixed = ["signal.kind", "normalisation"] if imported else []
    fixed += ["preprocessing.echoes", "preprocessing.echo_weights"]
    if decoder.readouts and not imported:
        fixed += ["preprocessing.smoothing_mm", "preprocessing.slice_timing"]
    elif protocol.preprocessing.slice_timing and not protocol.preprocessing.slice_shares:
        fixed += ["preprocessing.slice_timing"]
    for key in fixed:
        if attrgetter(key)(protocol) != attrgetter(key)(decoder.protocol):
            raise DecnefError(
                f"protocol {protocol.name}: '{key}' is not as the decoder was made. Leave it out, "
                "or make the decoder again with this protocol."
            )
    keys = () if imported else ("training.window_s", "normalisation", "classifier")
    changes = {key: attrgetter(key)(protocol) for key in keys}
    settings = override(decoder.protocol, changes | {"signal": protocol.signal})
    localiser = replace(decoder.localiser, protocol=settings)
    if all(value == attrgetter(key)(decoder.protocol) for key, value in changes.items()):
        return replace(decoder, localiser=localiser)
    return replace(train(localiser), id=decoder.id)


def fingerprint(localiser: Localiser, readouts: Sequence[Readout]) -> str:
    weights = [r.model.stacked for r in readouts if isinstance(r.model, LinearModel)]
    series = [a for r in localiser.runs for a in (r.indices, r.values, r.motion, r.usable)]
    digest = hashlib.sha256(json.dumps(localiser.classes).encode())
    reference = localiser.reference
    for array in (reference.data, reference.affine, localiser.roi, *weights, *series):
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def fit_readout(
    runs: Sequence[RoiRun], classes: Sequence[str], protocol: Protocol, places: Ints | None = None
) -> Readout:
    calibration, samples = normalise(runs, classes, protocol, places)
    return Readout(calibration, samples, fit_samples(protocol.classifier, samples))


def normalise(
    runs: Sequence[RoiRun], classes: Sequence[str], protocol: Protocol, places: Ints | None = None
) -> tuple[Calibration, Samples]:
    rows, labels, run_numbers, trials = label_volumes(runs, classes, protocol)
    calibration, by_run = calibrate(runs, protocol)
    patterns: Floats = np.concatenate(by_run)
    response = None
    # Against everything else, the response that the classes share is what keeps rest low.
    if isinstance(calibration, TrackingCalibration) and not pools_others(runs, classes):
        overlap_kept = protocol.normalisation.constants.overlap_kept
        response = shared = shared_direction(patterns[rows], labels, overlap_kept)
        patterns -= np.outer(patterns @ shared, shared)
        calibration = replace(calibration, spatial=replace(calibration.spatial, shared=shared))
    labelled = patterns[rows], labels, run_numbers, trials, tuple(classes)
    return calibration, Samples(*labelled, places, response)
