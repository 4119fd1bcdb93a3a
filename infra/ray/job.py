"""Any Spillover command on the Ray cluster that this script was sent to.

ray submit cluster.yaml job.py -- effects --lake LAKE --workers 2
ray job submit --working-dir . -- python job.py effects --lake LAKE --workers 2
"""

import os

from spillover.cli import main

if __name__ == "__main__":
    # `ray job submit` names its cluster; `ray submit` only starts the script on the head node.
    os.environ.setdefault("RAY_ADDRESS", "auto")
    main()
