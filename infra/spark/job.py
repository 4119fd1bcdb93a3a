"""Any Spillover command in spark-submit's session: `spark-submit job.py build --lake LAKE`."""

from spillover.cli import main

if __name__ == "__main__":
    main()
