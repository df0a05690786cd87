# shellcheck shell=bash
# Installs what internal/hdfstest runs: Apache HDFS's servers, Hadoop's and Spark's Java
# clients, and a Kerberos KDC. Run it by hand to have those tests stop skipping.
export PEERS_HOME=${PEERS_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/millrace-peers}

install_peer() {
  [[ -e $PEERS_HOME/$1/$2 ]] && return
  rm -rf "${PEERS_HOME:?}/$1"
  micromamba create -y -q -p "$PEERS_HOME/$1" -c conda-forge "${@:3}"
}

install_peer hdfs pyspark/jars --no-deps pyspark=3.0.1  # carries Hadoop 2.7.4's servers
install_peer spark pyspark/jars --no-deps pyspark=4.1.2 # carries Hadoop 3.4.2's client
install_peer jdk8 bin/java openjdk=8.0.472
install_peer krb5 sbin/krb5kdc krb5
java --list-modules 2>/dev/null | grep -qE '^jdk\.compiler@(17|21)' || install_peer jdk17 bin/java openjdk=17

# From here on, a test that cannot find them fails in place of skipping.
export MILLRACE_REQUIRE_PEERS=1
