#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
# sandbox.sh SOURCE CHECKOUT: process 1 of new PID, mount and network namespaces.
# Makes the system's directories throwaway copies, and SOURCE reachable only as CHECKOUT.
set -eu
[ $$ -eq 1 ]

overlay() {
	local changes
	changes=$(mktemp -d /run/overlay.XXXXXX)
	mkdir "$changes"/{upper,work}
	mount -t overlay -o "lowerdir=$1,upperdir=$changes/upper,workdir=$changes/work" none "$2"
}

mount -t tmpfs -o mode=755 none /run
(umask 077 && mkdir -p "$2")
cd "$1"
overlay . "$2"
cd /
for directory in /etc /usr /var; do overlay $directory $directory; done
mount -t tmpfs none "$1"
mount -t tmpfs none /tmp
ip link set lo up
echo '-i 127.0.0.1' >>/etc/pcp/pmcd/pmcd.options

echo ready
# Reaps orphans until the test closes the pipe. Exiting then kills every process in the namespace.
read -r
