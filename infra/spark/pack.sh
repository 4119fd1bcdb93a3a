#!/usr/bin/env bash
# Gathers all that a Spark cluster needs into one folder: pack.sh FOLDER
# Run it in Spillover's environment, on the same kind of system as the cluster's machines.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
out=${1:?Name a folder, as in: pack.sh dist/spark}
environment=$out/environment
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')

mkdir -p "$out"
rm -rf "$environment"
# Spark brings its own pyspark and engine, and ingest and build train nothing.
printf '%s\n' pyspark py4j pysail ray torch torch-geometric lightgbm matplotlib networkx \
    > "$out/left-out.txt"
uv pip install --quiet --python "$(command -v python)" --target "$environment/packages" \
    --constraints "$root/constraints.txt" --excludes "$out/left-out.txt" \
    --reinstall-package spillover "$root"

cat > "$environment/python" <<LAUNCHER
#!/bin/sh
PYTHONPATH="\$(cd "\$(dirname "\$0")" && pwd)/packages\${PYTHONPATH:+:\$PYTHONPATH}"
export PYTHONPATH
exec python$version -S "\$@"
LAUNCHER
chmod +x "$environment/python"
# Spark unpacks a plain .tar without its permissions.
tar -cf - -C "$environment" python packages | python -m isal.igzip > "$out/environment.tgz"

python -m spillover_jobs.jars "$out/jars" > /dev/null
cp "$here/job.py" "$here/submit.sh" "$out"
