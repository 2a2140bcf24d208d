# The unit tests run on qa/unit/clock.c's time.
$(UNIT_PROGRAMS): override LDFLAGS += -Wl,--wrap=clock_gettime,--wrap=clock_nanosleep
