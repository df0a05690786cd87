# shellcheck shell=bash
# PostgreSQL, of which the tests of mapreduce/format/database start a server of their own.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
fi
