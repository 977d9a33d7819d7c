"""CPU time of a report and an export, for a usual session and for one ten times as long."""

import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from decnef import api
from decnef.cli.printing import print_table
from tests.analysis import studies


def cpu_s(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for runs in (5, 50):
            session = Path(scratch) / f"{runs}"
            protocol = api.protocol(None, {"schedule": ["adaptive"] * runs})
            studies.session(session, protocol=protocol)
            api.report(session)  # loads the fonts and templates
            rows.append(
                {
                    "runs": runs,
                    "report_s": cpu_s(api.report, session),
                    "export_s": cpu_s(api.export, session, session / "bids"),
                }
            )
    print_table([*rows, {name: rows[1][name] / rows[0][name] for name in rows[0]} | {"runs": "×"}])


if __name__ == "__main__":
    main()
