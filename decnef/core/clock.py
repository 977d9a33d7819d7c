"""Live time: the one clock on which triggers, files, cues and markers are compared."""

import time

# No change of the date moves it. On Windows, `monotonic` would tick only every 16 ms.
live_time = time.perf_counter
