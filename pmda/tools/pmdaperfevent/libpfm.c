/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Loads libpfm at its first use. Merely relocating its tables takes 2 MB, a quarter of the daemon,
 * and a config without libpfm's names never calls it. The other programs link it as usual.
 */
#include <dlfcn.h>
#include <err.h>
#include <perfmon/pfmlib.h>
#include <stdlib.h>

static void *find(const char *name)
{
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;

    if (!function)
        errx(EXIT_FAILURE, "%s", dlerror());
    return function;
}

#define FORWARD(type, name, parameters, ...)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        static __typeof__(name) *function;                                                         \
                                                                                                   \
        if (!function)                                                                             \
            function = find(#name);                                                                \
        return function(__VA_ARGS__);                                                              \
    }

FORWARD(pfm_err_t, pfm_initialize, (void))
FORWARD(const char *, pfm_strerror, (int code), code)
FORWARD(pfm_err_t, pfm_get_pmu_info, (pfm_pmu_t pmu, pfm_pmu_info_t *info), pmu, info)
FORWARD(int, pfm_find_event, (const char *name), name)
FORWARD(int, pfm_get_event_next, (int event), event)
FORWARD(pfm_err_t, pfm_get_event_info, (int event, pfm_os_t os, pfm_event_info_t *info), event, os,
        info)
FORWARD(pfm_err_t, pfm_get_event_attr_info,
        (int event, int attribute, pfm_os_t os, pfm_event_attr_info_t *info), event, attribute, os,
        info)
FORWARD(pfm_err_t, pfm_get_os_event_encoding,
        (const char *name, int levels, pfm_os_t os, void *arg), name, levels, os, arg)
