"""What Spark and Ray share: settings, table schemas, the lake, the graph store and samplers."""

import os

IDLE_THREADS_SLEEP = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}
"""By default they spin, which on a busy machine takes the cores from the threads that have work.
The libraries read these variables when they are loaded."""

for _name, _value in IDLE_THREADS_SLEEP.items():
    os.environ.setdefault(_name, _value)
