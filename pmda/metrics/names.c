/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The dynamic namespace, as binary searches of the catalog's sorted names. libpcp_pmda's pmdaTree
 * searches a node's children one by one, so building it takes time in the square of the number of
 * events: perfevent-internals(7) has the figures.
 */
#include "metrics/catalog.h"

#include "common/text.h"

struct piece {
    const char *text;
    size_t length;
    bool leaf;
};

/* The position of the first name that is not below the text. */
static size_t seek(const struct catalog *catalog, const char *text)
{
    size_t low = 0, high = catalog->metrics.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(catalog->metrics.at[middle].name, text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const char *name_at(const struct catalog *catalog, size_t position)
{
    return position < catalog->metrics.count ? catalog->metrics.at[position].name : "";
}

static bool has_children(const struct catalog *catalog, const char *stem)
{
    return text_after(name_at(catalog, seek(catalog, stem)), stem) != NULL;
}

int catalog_pmid(const struct catalog *catalog, const char *name, pmID *pmid)
{
    size_t position = seek(catalog, name);
    struct pool scratch = {0};
    bool inner;

    if (*name && strcmp(name_at(catalog, position), name) == 0) {
        *pmid = catalog->metrics.at[position].desc.pmid;
        return 0;
    }
    /* The hwcounters subtree is there even while the config puts nothing in it. */
    inner = strcmp(name, ROOT ".hwcounters") == 0 ||
            has_children(catalog, pool_printf(&scratch, "%s.", name));
    pool_free(&scratch);
    return inner ? PM_ERR_NONLEAF : PM_ERR_NAME;
}

/* libpcp frees a list of names with one call, so the texts follow the pointers in one block. */
static char **pack_names(const struct piece *pieces, size_t count)
{
    size_t size = count * sizeof(char *);
    char **names, *text;

    for (size_t i = 0; i < count; i++)
        size += pieces[i].length + 1;
    names = memory_checked(calloc(1, size + 1));
    text = (char *)(names + count);
    for (size_t i = 0; i < count; i++) {
        names[i] = memcpy(text, pieces[i].text, pieces[i].length);
        text += pieces[i].length + 1;
    }
    return names;
}

int metric_names(const char *name, char ***names)
{
    if (!name)
        return PM_ERR_PMID;
    *names = pack_names(&(struct piece){name, strlen(name), true}, 1);
    return 1;
}

int catalog_children(const struct catalog *catalog, const char *name, bool traverse, char ***names,
                     int **kinds)
{
    struct pool scratch = {0};
    const char *stem = pool_printf(&scratch, "%s.", name);
    size_t skip = strlen(stem);
    LIST(struct piece) pieces = {0};
    pmID pmid;
    int found = catalog_pmid(catalog, name, &pmid);

    if (found == 0 && traverse)
        list_add(&scratch, &pieces, {name, strlen(name), true});
    for (size_t i = seek(catalog, stem); text_after(name_at(catalog, i), stem);) {
        const char *below = name_at(catalog, i);
        const char *start = traverse ? below : below + skip;
        size_t length = strcspn(start, traverse ? "" : ".");

        list_add(&scratch, &pieces, {start, length, !start[length]});
        /* '/' sorts just after '.', so this steps over all that is below the child. */
        i = start[length]
                ? seek(catalog, pool_printf(&scratch, "%.*s/", (int)(skip + length), below))
                : i + 1;
    }
    *names = pieces.count ? pack_names(pieces.at, pieces.count) : NULL;
    *kinds = pieces.count ? memory_checked(calloc(pieces.count, sizeof(int))) : NULL;
    for (size_t i = 0; i < pieces.count; i++)
        (*kinds)[i] = pieces.at[i].leaf ? PMNS_LEAF_STATUS : PMNS_NONLEAF_STATUS;
    pool_free(&scratch);
    return found == PM_ERR_NAME ? found : (int)pieces.count;
}
