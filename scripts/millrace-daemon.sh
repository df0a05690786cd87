#!/bin/sh
# Acts on one daemon of this machine: millrace-daemon.sh start|stop|status ROLE [-D key=value]...
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace daemon "$@"
