# SPDX-License-Identifier: GPL-2.0-or-later
# The tools' code is not in the library.

$(B)/qa/tests/unit/test_page: $(patsubst %,$(B)/pmda/tools/pcp-perfevent/%.o,\
	history json page_columns page_data report_html report_json)
