# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2034,SC2154 # pmdaproc.sh works through shared variables
# What Install and Remove share. Source it after pmdaproc.sh.
#
# While the agent is installed, $record holds:
#   agent       a link to the copy that pmcd runs
#   original/   pmcd.conf and the perfevent namespace as they would be without it
#   pmcd.conf   as Install left it
#   links       the links that Install made in PCP's directories and under /usr/local
#   directories those that it made for them
#   services    those of pmlogger and pmie that it enabled
record=$PCP_VAR_DIR/config/perfevent-ng
rules=$PCP_VAR_DIR/config/pmlogrewrite/perfevent_migrate.conf
own_config=$PCP_SYSCONF_DIR/perfevent/perfevent-ng.conf

# pmdaSetup wants $iam to name the directory; pmcd must know the agent by its usual name.
iam=${pmda_dir##*/}
pmns_name=perfevent
pmda_name=pmdaperfevent
pmdaSetup
iam=perfevent

# pmdaInstall and pmdaRemove delete $tmp when their subshell ends.
work=$(mktemp -d "$PCP_TMPFILE_DIR/perfevent.XXXXXX") || {
	status=1
	exit
}
trap 'rm -rf "$work" "$tmp"; exit $status' EXIT
trap 'status=1; exit' HUP INT QUIT TERM

fail() {
	echo "$prog: $1" >&2
	status=1
	exit
}

# entry [FILE]: our domain's line in pmcd.conf
entry() {
	awk -v domain="$domain" '$1 !~ /^#/ && $2 == domain' "${1:-$PCP_PMCDCONF_PATH}"
}

entry_runs() {
	entry | grep -qF "$1/pmdaperfevent"
}

entry_is_ours() {
	entry_runs "$pmda_dir" || { [ -L "$record/agent" ] && entry_runs "$(readlink "$record/agent")"; }
}

# The daemon's options, less those that pmdaInstall writes itself
entry_options() {
	entry | sed -nE 's/[[:space:]]#.*//; s/.*pmdaperfevent"?([[:space:]].*)/\1/p' |
		sed -E 's/[[:space:]]+(-[diu6][[:space:]]*|--(domain|inet|unix|ipv6)[= ])[^[:space:]]+//g
			s/^[[:space:]]+//; s/[[:space:]]+$//'
}

# The answers to pmdaInstall's questions that keep the entry's socket, if it has one
socket_answers() {
	entry | awk 'BEGIN { word["inet"] = "Internet"; word["ipv6"] = "IPv6"; word["unix"] = "Unix" }
		tolower($3) == "socket" { print word[tolower($4)]; print $5 }'
}

# pmcd has this name itself. Those that a busy agent would have to look up are merely unknown.
is_busy() {
	pmprobe perfevent.version 2>&1 | grep -q 'Try again'
}

# answers METRIC: whether it has a value within 5 seconds, or 2 minutes if the agent says it is busy
answers() {
	patience=10
	for attempt in $(seq 240); do
		pmprobe "$1" 2>/dev/null | grep -q ' 1$' && return
		[ "$attempt" -le "$patience" ] || break
		! is_busy || patience=$((attempt + 10))
		pmsleep 0.5
	done
	return 1
}

save_current() {
	install -D -m 644 "$PCP_PMCDCONF_PATH" "$1/pmcd.conf" || fail "cannot save $PCP_PMCDCONF_PATH"
	sed -n '/^perfevent[[:space:]]*{/,/^}/p' "$NAMESPACE" >"$1/pmns"
	if [ -f "$PMNSDIR/perfevent" ]; then cp "$PMNSDIR/perfevent" "$1/pmns"; fi
}

# pmdaInstall sorts pmcd.conf, so only the saved file is exact; but later edits must survive.
save_original() {
	if ! entry_is_ours || [ ! -d "$record/original" ]; then
		save_current "$1"
		return
	fi
	cp -R "$record/original" "$1" || fail "cannot read $record/original"
	cmp -s "$record/pmcd.conf" "$PCP_PMCDCONF_PATH" ||
		ORIGINAL=$(entry "$record/original/pmcd.conf") awk -v domain="$domain" '
			$1 ~ /^#/ || $2 != domain { print; next }
			ENVIRON["ORIGINAL"] != "" { print ENVIRON["ORIGINAL"] }' \
			"$PCP_PMCDCONF_PATH" >"$1/pmcd.conf"
}

restore_namespace() {
	pmnsdel -n "$NAMESPACE" perfevent >/dev/null 2>&1
	rm -f "$PMNSDIR/perfevent"
	[ ! -s "$1" ] || { cp "$1" "$PMNSDIR/perfevent" && pmnsadd -n "$NAMESPACE" "$PMNSDIR/perfevent"; }
}

# restore DIRECTORY: go back to what save_current or save_original put there
restore() {
	"$PCP_SHARE_DIR/lib/lockpmns" "$NAMESPACE"
	restore_namespace "$1/pmns" && cp "$1/pmcd.conf" "$PCP_PMCDCONF_PATH"
	restored=$?
	"$PCP_SHARE_DIR/lib/unlockpmns" "$NAMESPACE"
	pmsignal -a -s HUP pmcd >/dev/null 2>&1
	return $restored
}

unlink_client_files() {
	[ -f "$record/links" ] || return 0
	while read -r file; do
		# A package installed since may have put its own link there.
		case $(readlink "$file") in "$(readlink "$record/agent")"/*) rm "$file" ;; esac
	done <"$record/links"
	rm "$record/links"
	[ -f "$record/directories" ] || return 0
	sort -r "$record/directories" | while read -r directory; do rmdir "$directory" 2>/dev/null; done
	rm "$record/directories"
}

remove_unedited_config() {
	if cmp -s perfevent.conf "$own_config"; then rm "$own_config"; fi
}

uses_systemd() {
	[ -d /run/systemd/system ] && [ -f "$PCP_SYSTEMDUNIT_DIR/pmlogger.service" ]
}

# After a takeover pmlogger exits, and systemd may be starting it again or have given up.
is_started() {
	if uses_systemd; then
		[ "$(systemctl is-active "$1")" != inactive ]
	else
		[ -e "$PCP_RUN_DIR/$1.pid" ]
	fi
}

# Only as they start do pmlogger and pmie look for new groups and rules, or drop those that are gone.
restart_recorders() {
	for service in pmlogger pmie; do
		is_started $service && set -- "$@" $service
	done
	[ $# -gt 0 ] || return 0
	echo "Restarting $* ..."
	if uses_systemd; then
		systemctl restart "$@"
	else
		for service; do "$PCP_RC_DIR/$service" restart </dev/null; done
	fi
}
