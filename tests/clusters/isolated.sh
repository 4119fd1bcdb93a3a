#!/bin/sh
# Runs a command with no network but a loopback of its own, where the system allows that.
# Ray's nodes listen on every interface, so their tests run only in there.
set -eu
if unshare --net ip link set lo up 2> /dev/null; then
    SPILLOVER_TEST_ISOLATED=1 exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
exec "$@"
