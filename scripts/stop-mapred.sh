#!/bin/sh
# Stops the jobtracker and the tasktrackers.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace cluster stop mapred "$@"
