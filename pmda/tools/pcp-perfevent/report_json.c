/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/report_json.h"

#include "common/clock.h"

void json_put_span(json_object *object, struct time_span span)
{
    json_put_real(object, "start", (double)span.start / SECOND);
    json_put_real(object, "end", (double)span.end / SECOND);
}

void json_put_gaps(json_object *object, const struct history *history)
{
    json_object *gaps = json_put_array(object, "gaps");

    list_each (gap, &history->gaps) {
        json_object *each = json_append_object(gaps);

        json_put_span(each, gap->span);
        json_put_text(each, "reason", gap->reason);
    }
}
