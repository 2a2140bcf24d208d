# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Completion of `pcp perfevent` and pcp-perfevent

_pcp_perfevent() {
	local first=1 word=${COMP_WORDS[COMP_CWORD]} words
	if [[ ${COMP_WORDS[0]##*/} == pcp ]]; then
		while ((first < COMP_CWORD)) && [[ ${COMP_WORDS[first]} != perfevent ]]; do ((first++)); done
		((first++))
	fi

	if ((COMP_CWORD < first)); then
		words=$(compgen -G "$(sed -n s/^PCP_BINADM_DIR=//p /etc/pcp.conf)/pcp-*" | sed "s,.*/pcp-,,")
	elif ((COMP_CWORD == first)); then
		words="list check status topdown reload rewrite compare"
	elif [[ ${COMP_WORDS[first]} == check && $word == -* ]]; then
		words="-C -D -n -v"
	elif [[ ${COMP_WORDS[first]} == topdown && $word == -* ]]; then
		words="-a -C -h -l -S -s -t"
	elif [[ ${COMP_WORDS[first]} == topdown && ${COMP_WORDS[COMP_CWORD - 1]} != -a ]]; then
		compopt +o default 2>/dev/null
	elif [[ ${COMP_WORDS[first]} == @(list|status|reload) ]]; then
		compopt +o default 2>/dev/null
	fi
	# With no match, readline offers file names.
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _pcp_perfevent pcp-perfevent
complete -p pcp &>/dev/null || complete -o default -F _pcp_perfevent pcp
