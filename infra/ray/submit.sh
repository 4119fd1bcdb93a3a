#!/usr/bin/env bash
# Runs a command as a Ray job, and succeeds only if that job did:
#   submit.sh http://host:8265 effects --lake s3://bucket/lake
# `ray job submit` alone exits with 0 for a job that was stopped or is still running.
set -euo pipefail
if (($# < 2)); then
    echo "Usage: submit.sh DASHBOARD COMMAND..." >&2
    exit 2
fi
address=$1 job=spillover-$(date +%s)-$RANDOM$RANDOM
shift

# A job that outlived this script would go on holding the lake's lock.
trap 'ray job stop --address "$address" --no-wait "$job" > /dev/null' EXIT
ray job submit --address "$address" --submission-id "$job" --working-dir "$(dirname "$0")" \
    -- python job.py "$@"
[[ $(ray job status --address "$address" "$job" 2>&1) == *"Job '$job' succeeded"* ]]
trap - EXIT
