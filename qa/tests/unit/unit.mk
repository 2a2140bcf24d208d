# SPDX-License-Identifier: GPL-2.0-or-later
# For qa/helpers/unit/clock.c, allocations.c and inih.c.
$(UNIT_PROGRAMS): override LDFLAGS += \
	-Wl,--wrap=clock_gettime,--wrap=clock_nanosleep,--wrap=malloc,--wrap=calloc \
	-Wl,--wrap=ini_parse_stream

$(B)/qa/tests/unit/test_changes: $(call objects,$(addprefix pmda/tools/pcp-perfevent/, \
	change_points.c excursions.c quantile.c))
