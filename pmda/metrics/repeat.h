/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A client mostly asks for the same again. If the last reply was plain counts and duty cycles with
 * every instance present, the next one only needs its numbers replaced.
 */
#pragma once

#include "metrics/catalog.h"

/* Memory that is kept between fetches, and only ever grows. */
struct buffer {
    void *bytes;
    size_t size;
};

/* What it held is lost if it has to grow. */
void *buffer_reserve(struct buffer *buffer, size_t size);

/* A request, and all else that decides the layout of its reply. */
struct occasion {
    unsigned revision, profile_serial;
    int count;
    const pmID *pmids;
};

struct repeat {
    struct occasion occasion; /* with no PMIDs if the last reply cannot be used again */
    struct buffer pmids, numbers;
    size_t number_count;
};

void repeat_record(struct repeat *repeat, struct occasion occasion,
                   const struct metric *const *metrics, pmValueSet *const *sets);
/* If this is the recorded request, asks for the groups that it needs. */
bool repeat_want(const struct repeat *repeat, struct occasion occasion, struct monitor *monitor);
/* False if a value has gone missing, and the reply must be laid out anew. */
bool repeat_refresh(const struct repeat *repeat);
void repeat_free(struct repeat *repeat);
