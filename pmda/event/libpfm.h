/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libpfm's names, with the vendors' tables having the last word on their codes. */
#pragma once

#include "event/lookup.h"

/* Adds nothing, and returns no error, if libpfm has no event of this name at all. */
const char *libpfm_lookup(const struct lookup *lookup, const char *name, template_list *templates);
/* Gives a table's event a note, if libpfm has its name and means something else by it. */
void libpfm_compare(const struct lookup *lookup, const char *name, struct event_template *template);
