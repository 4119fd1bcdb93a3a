"""The process that embedded Spark forks its Python workers from, made cheap for each task."""

import gc
import sys
from importlib import import_module

if __name__ == "__main__":
    # Spark puts zipped copies of PySpark first on the path. Python compiles those afresh in every
    # process, and reads their listings again before every task.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    sys.path_importer_cache.clear()
    daemon = import_module("pyspark.daemon")
    import_module("pandas")
    import_module("pyarrow.compute")
    gc.freeze()  # The daemon collects garbage after every task; this spares it the libraries.
    daemon.manager()
