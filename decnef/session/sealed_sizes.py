"""Bounds on what a signal learns, from public facts alone, to pad sealed files."""

import numpy as np

from decnef.core.volume import Arrays
from decnef.session.history import History
from decnef.session.setup import LocaliserSetup, Setup

_ROWS = "padded_rows"
# Beside its window, a trial can leave its mean, a version's weights and some summaries.
_ROWS_A_TRIAL = 4
_RECENT_ROWS = 1200


def n_weights(setup: LocaliserSetup) -> int:
    if not isinstance(setup, Setup):
        return 0
    return (len(setup.decoder.localiser.roi) + 16) * max(len(setup.decoder.classes), 1)


def rows_so_far(setup: Setup, history: History) -> Arrays:
    """To store with the state, which takes it on to the next day."""
    windows = (len(a.window(n + 1)) for a in history.attempts.values() for n in range(a.closed))
    earlier = int((setup.carried or {}).get(_ROWS, 0))
    return {_ROWS: np.array(earlier + sum(length + _ROWS_A_TRIAL for length in windows))}


def state_bytes(setup: Setup, state: Arrays) -> int:
    rows, voxels = int(state.get(_ROWS, 0)), len(setup.decoder.localiser.roi)
    return 2**16 + (rows + min(8 * rows, _RECENT_ROWS) + 32) * (8 * voxels + 256)
