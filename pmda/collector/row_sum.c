/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/row_sum.h"

#include "collector/formula.h"

bool series_has_column(const struct series *series, column_test *test)
{
    if (!series->row_sum)
        return false;
    list_each (term, &series->row_sum->terms)
        if (term->column && test(term->column))
            return true;
    if (series->computation)
        list_each (part, &series->computation->parts)
            for (size_t i = 0; i < part->source->program.inputs.count; i++)
                if (series_has_column(&part->inputs[i].input->series, test))
                    return true;
    return false;
}

static bool stops_in_pause(const struct column *column)
{
    return column->stops_in_pause;
}

bool series_stops_in_pause(const struct series *series)
{
    return !series->row_sum || series_has_column(series, stops_in_pause);
}
