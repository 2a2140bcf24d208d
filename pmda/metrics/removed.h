/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Metrics that are no longer served, since a reload or a restart. Whenever pmcd starts, or starts
 * any agent, pmlogger looks up all its metrics again, and exits if one is gone. So their
 * descriptors are saved with their ids.
 */
#pragma once

#include "metrics/catalog.h"

/* Records the descriptors of the catalog's metrics, for when they have been removed. */
void removed_prepare(struct ids *ids, const struct catalog *catalog);
/* The descriptor of a metric that has been served at any time. False if there was none. */
bool removed_descriptor(const struct ids *ids, pmID pmid, pmDesc *desc);
/* Its name, or NULL. */
const char *removed_name(const struct ids *ids, pmID pmid);
/* Its PMID, or PM_ID_NULL. */
pmID removed_pmid(const struct ids *ids, int pcp_domain, const char *name);
