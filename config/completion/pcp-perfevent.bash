# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Completion of `pcp perfevent` and pcp-perfevent

# The local agent's metrics by cgroup or process. compgen expands its words, so only plain ones pass.
_pcp_perfevent_metrics() {
	local subtree=cgroup
	[[ " ${COMP_WORDS[*]}" == *" -"[ah]* ]] && return
	[[ " ${COMP_WORDS[*]}" == *" --"@(processes|threads|cgroup|pid)* ]] && subtree=process
	{
		pminfo "perfevent.$subtree" 2>/dev/null
		# Root gets these on demand, and until then they have no names.
		[[ $subtree == process && $EUID == 0 ]] &&
			printf 'perfevent.process.%s\n' cpu_clock page_faults context_switches
	} | sed -nE '/\.(dutycycle|active)$/d; s/\.value$//
			s/^perfevent\.'$subtree'\.([A-Za-z0-9_.]+)$/\1/; T; p; s/.*\.//p' | sort -u
}

_pcp_perfevent() {
	local first=1 word=${COMP_WORDS[COMP_CWORD]} words
	if [[ ${COMP_WORDS[0]##*/} == pcp ]]; then
		while ((first < COMP_CWORD)) && [[ ${COMP_WORDS[first]} != perfevent ]]; do ((first++)); done
		((first++))
	fi

	if ((COMP_CWORD < first)); then
		words=$(compgen -G "$(sed -n s/^PCP_BINADM_DIR=//p /etc/pcp.conf)/pcp-*" | sed "s,.*/pcp-,,")
	elif ((COMP_CWORD == first)); then
		words="list check status report summary job top topdown reload rewrite compare"
	elif [[ ${COMP_WORDS[first]} == check && $word == -* ]]; then
		words="-C -D -n -v --json"
	elif [[ ${COMP_WORDS[first]} == status && $word == -* ]]; then
		words="-h -v --json"
	elif [[ ${COMP_WORDS[first]} == list && $word == -* ]]; then
		words="--json"
	elif [[ ${COMP_WORDS[first]} == summary && $word == -* ]]; then
		words="-a -b -h -S -T -t --csv --json"
	elif [[ ${COMP_WORDS[first]} == summary && ${COMP_WORDS[COMP_CWORD - 1]} == -b ]]; then
		words="instance cgroup process core die socket node l3 core_type"
	elif [[ ${COMP_WORDS[first]} == report && $word == -* ]]; then
		words="-a -S -T --baseline --baseline-start --baseline-finish --html --json"
	elif [[ ${COMP_WORDS[first]} == job && $word == -* ]]; then
		words="-a -h -o -S -T --epilog --json"
	elif [[ ${COMP_WORDS[first]} == topdown && $word == -* ]]; then
		words="-a -C -h -l -S -s -T -t --cgroup --pid --drill --json"
	elif [[ ${COMP_WORDS[first]} == top && $word == -* ]]; then
		words="-a -h -n -r -S -s -T -t -w --processes --threads --cgroup --pid --json"
	elif [[ ${COMP_WORDS[first]} == top?(down) && ${COMP_WORDS[COMP_CWORD - 1]} == --cgroup ]]; then
		compopt -o nospace +o default 2>/dev/null
		mapfile -t COMPREPLY < <(mount=$(findmnt -fnt cgroup2 -o TARGET) && cd "$mount" &&
			compgen -d -P / -S / -- "${word#/}" | while read -r path; do printf '%q\n' "$path"; done)
		return
	elif [[ ${COMP_WORDS[first]} == top && ${COMP_WORDS[COMP_CWORD - 1]} != -@([ahnSsTt]|-pid) ]]; then
		compopt +o default 2>/dev/null
		words=$(_pcp_perfevent_metrics)
	elif [[ ${COMP_WORDS[first]} == @(summary|top|topdown) && ${COMP_WORDS[COMP_CWORD - 1]} != -a ]]; then
		compopt +o default 2>/dev/null
	elif [[ ${COMP_WORDS[first]} == @(list|status|reload) ]]; then
		compopt +o default 2>/dev/null
	fi
	# With no match, readline offers file names.
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _pcp_perfevent pcp-perfevent
complete -p pcp &>/dev/null || complete -o default -F _pcp_perfevent pcp
