/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/pmu_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "common/text.h"
#include "machine/quirks.h"

static bool is_all(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* Two hexadecimal letters are too few, or cpum_cf and amd_df would be boxes. */
static bool is_box_suffix(const char *suffix)
{
    return *suffix == '_' && (is_all(suffix + 1, DIGITS) ||
                              (is_all(suffix + 1, DIGITS "abcdefABCDEF") && strlen(suffix) > 3));
}

size_t pmu_name_family_length(const char *name)
{
    const char *suffix = strrchr(name, '_');

    return suffix && is_box_suffix(suffix) ? (size_t)(suffix - name) : strlen(name);
}

/*
 * Only a number may follow, or uncore_imc would take in uncore_imc_free_running_0. Unlike perf, we
 * do not take box 10 for one of the family uncore_iio_1.
 */
static bool is_box_of(const char *name, const char *family)
{
    const char *rest = name && *family ? text_after(name, family) : NULL;

    return rest && (!*rest || is_box_suffix(rest) ||
                    (is_all(rest, DIGITS) && !isdigit((unsigned char)rest[-1])));
}

bool pmu_name_is_of_family(const char *name, const char *family)
{
    return is_box_of(name, family) || is_box_of(text_after(name, OPTIONAL_PMU_PREFIX), family);
}

bool pmu_name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
           fnmatch(pattern, text_after(name, OPTIONAL_PMU_PREFIX) ?: name, FNM_CASEFOLD) == 0;
}

bool pmu_name_is_of_unit(const char *name, const char *unit)
{
    const char *comma = strchr(unit, ',');
    size_t length = comma ? (size_t)(comma - unit) : 0;

    if (!comma)
        return pmu_name_is_of_family(name, unit);
    if (strncmp(name, unit, length) != 0)
        return false;
    name += length + strspn(name + length, DIGITS);
    return *name == '_' && pmu_name_is_of_unit(name + 1, comma + 1);
}
