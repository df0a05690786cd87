#!/bin/sh
# Stops the whole cluster.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace cluster stop all "$@"
