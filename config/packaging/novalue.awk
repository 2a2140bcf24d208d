# SPDX-License-Identifier: GPL-2.0-or-later
# Rewrites derived metrics for PCP 6.2.2 and later, so that one whose operands are absent has no
# value. Otherwise PCP 7 prints an error for each whenever a client lists all metrics, or
# starts one of pmrep's views. In those a definition is indented, and ends in a semicolon.
# novalue() is given no type, since PCP 6.3 would then make up an instance domain for it.

$1 ~ /^perf(ratio|view)\.[A-Za-z0-9_.]*$/ && $2 == "=" {
	formula = substr($0, index($0, "=") + 2)
	end = sub(/;$/, "", formula) ? ";" : ""
	rest = formula
	gsub(/defined\([^)]*\)/, "", rest)
	guard = ""
	while (match(rest, /perfevent\.[A-Za-z0-9_.]+/)) {
		test = "defined(" substr(rest, RSTART, RLENGTH) ")"
		if (!index(guard, test))
			guard = guard (guard == "" ? "" : " && ") test
		rest = substr(rest, RSTART + RLENGTH)
	}
	print substr($0, 1, index($0, "=")) " (" guard ") ? (" formula ") : novalue()" end
	next
}

# Advice that does not apply must not need pmcd.pid, which only pmlogger's archives are sure to have.
$1 == "advice.formula" && sub(/ && pmcd\.pid > 0\)$/, ")") {
	present = substr($0, index($0, "("))
	gsub(/ == 0/, "", present)
	gsub(/&&/, "||", present)
	print $1 " = " present " ? novalue() : (1 / (pmcd.pid > 0))"
	next
}

{ print }
