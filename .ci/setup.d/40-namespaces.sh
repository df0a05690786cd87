# shellcheck shell=bash
# What internal/clustertest needs to make separate hosts, and to cut the links between them.
if ! command -v ip >/dev/null || ! command -v nft >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends iproute2 nftables
fi
