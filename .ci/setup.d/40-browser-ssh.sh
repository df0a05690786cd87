# shellcheck shell=bash
# Chromium for the tests of the web pages, and sshd for those of the start scripts.
if ! command -v chromium >/dev/null || ! command -v ssh >/dev/null || [ ! -x /usr/sbin/sshd ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium openssh-server openssh-client
fi
if [ "$(id -u)" = 0 ]; then
	mkdir -p /run/sshd # sshd needs it when root starts it.
fi
