#!/usr/bin/env bash
# Submits a command from the folder that pack.sh made, shipping its packages and jars:
#   submit.sh [SPARK-SUBMIT OPTION...] -- ingest s3://bucket/dumps --lake s3://bucket/lake
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

options=()
while (($#)) && [[ $1 != -- ]]; do
    options+=("$1")
    shift
done
if (($# < 2)) || [[ ! -f $here/environment.tgz ]]; then
    echo "Usage: FOLDER/submit.sh [SPARK-SUBMIT OPTION...] -- COMMAND..." >&2
    echo "where FOLDER was made by infra/spark/pack.sh." >&2
    exit 2
fi
shift

jars=("$here"/jars/*.jar)
export PYSPARK_DRIVER_PYTHON=${PYSPARK_DRIVER_PYTHON:-$here/environment/python}
export PYSPARK_PYTHON=./spillover-environment/python
exec spark-submit \
    --jars "$(IFS=,; echo "${jars[*]}")" \
    --archives "$here/environment.tgz#spillover-environment" \
    ${options[@]+"${options[@]}"} "$here/job.py" "$@"
