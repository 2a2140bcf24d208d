# SPDX-License-Identifier: GPL-2.0-or-later
"""What seeded and staged incidents have in common. It imports nothing, so a guest can afford it."""

MINUTE, HOUR, DAY = 60, 3600, 86400
ZONE, UTC_OFFSET = "CET-1", HOUR
BUSIER, SLOWER, BOTH = ["busier"], ["slower"], ["slower", "busier and slower"]
# What a report may call each type. A neighbour adds a little work of its own.
KINDS = {"hog": BUSIER, "job": BUSIER, "surge": BUSIER, "neighbour": BOTH, "socket": BOTH,
         "regression": SLOWER, "throttle": SLOWER}
