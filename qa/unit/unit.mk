# For qa/unit/clock.c and allocations.c.
$(UNIT_PROGRAMS): override LDFLAGS += \
	-Wl,--wrap=clock_gettime,--wrap=clock_nanosleep,--wrap=malloc,--wrap=calloc
