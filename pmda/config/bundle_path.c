/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/bundle_path.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"

#define SUFFIX ".conf"

enum {
    BUNDLE_USES_MAX = 256
};

static void add_directory(struct bundle_path *bundle_path, const char *directory)
{
    struct pool *pool = bundle_path->problems->pool;
    struct dirent **files;
    int count = scandir(directory, &files, NULL, alphasort);

    /* This must be reported, as a shipped bundle would silently replace the site's own. */
    if (count < 0 && errno != ENOENT && errno != ENOTDIR && !bundle_path->unlisted) {
        bundle_path->error = errno;
        bundle_path->unlisted = directory;
    }
    for (int i = 0; i < count; i++) {
        const char *file = files[i]->d_name;

        if (text_ends(file, SUFFIX)) {
            const char *name = pool_slice(pool, file, strlen(file) - strlen(SUFFIX));
            const char *key = text_fold(pool, name);

            if (text_is_identifier(key) && !table_get_text(&bundle_path->paths, key)) {
                table_put_text(pool, &bundle_path->paths, key,
                               pool_printf(pool, "%s/%s", directory, file));
                list_add(pool, &bundle_path->names, key);
            }
        }
        free(files[i]);
    }
    if (count >= 0)
        free(files);
}

void bundle_path_init(struct bundle_path *bundle_path, struct problems *problems,
                      const char *config_path, const text_list *directories)
{
    struct pool *pool = problems->pool;

    *bundle_path = (struct bundle_path){.problems = problems};
    add_directory(bundle_path,
                  pool_printf(pool, "%s/bundles", dirname(pool_copy(pool, config_path))));
    list_each (directory, directories)
        add_directory(bundle_path, *directory);
}

bool bundle_exists(const struct bundle_path *bundle_path, const char *name)
{
    return table_get_text(&bundle_path->paths, text_fold(bundle_path->problems->pool, name)) !=
           NULL;
}

const struct bundle *bundle_find(struct bundle_path *bundle_path, const char *name)
{
    struct pool *pool = bundle_path->problems->pool;
    const char *key = text_fold(pool, name);
    struct bundle *bundle = table_get_text(&bundle_path->loaded, key);

    if (bundle_path->unlisted)
        problem_add(bundle_path->problems, SEVERITY_WARNING,
                    (struct origin){bundle_path->unlisted, 0},
                    "cannot list the directory (%s), so its bundles are passed over; make it "
                    "readable by the agent's user",
                    strerror(bundle_path->error));
    if (!bundle) {
        bundle = bundle_load(bundle_path->problems, key, table_get_text(&bundle_path->paths, key));
        table_put_text(pool, &bundle_path->loaded, key, bundle);
    }
    return bundle;
}

bool bundle_use_add(bundle_use_list *uses, struct bundle_path *bundle_path, struct origin origin,
                    const char *name)
{
    if (uses->count == BUNDLE_USES_MAX) {
        problem_add(bundle_path->problems, SEVERITY_ERROR, origin,
                    "more than %d bundles are named, and the rest are ignored; remove some",
                    BUNDLE_USES_MAX);
        return false;
    }
    list_add(bundle_path->problems->pool, uses,
             {.origin = origin, .bundle = bundle_find(bundle_path, name)});
    return true;
}

/* The name may instead be meant as a word about the bundle `before` it, if there is one. */
static const char *why_missing(const struct bundle_path *bundle_path, const char *name,
                               const struct bundle *before)
{
    struct pool *pool = bundle_path->problems->pool;
    struct spelling spelling = spelling_start(name);
    const char *cure = "no bundle files were found: see that the agent's user can read bundles/";

    if (bundle_path->names.count)
        cure = pool_printf(pool, "events go under [dynamic], and the bundles are %s",
                           text_join(pool, &bundle_path->names, ", ", 20));
    spelling_compare_all(&spelling, &bundle_path->names);
    if (before && problems_allow_hints(bundle_path->problems)) {
        text_list variants = {0};

        list_each (variant, &before->variants)
            list_add(pool, &variants, (*variant)->name);
        spelling_compare(&spelling, "optional");
        spelling_compare(&spelling, "spare");
        list_each (output, &before->outputs)
            spelling_compare(&spelling, output->name);
        spelling_compare_all(&spelling, &variants);
        cure = pool_printf(pool, "the variants of %s are %.400s", before->name,
                           text_join(pool, &variants, ", ", 20));
    }
    return pool_printf(pool, "unknown bundle%s '%.60s'; %s", before ? " or variant" : "", name,
                       spelling_advice(pool, &spelling, cure));
}

static bool has_variant(const struct bundle *bundle, const char *name)
{
    list_each (variant, &bundle->variants)
        if (text_alike((*variant)->name, name))
            return true;
    return false;
}

void bundle_uses_parse(bundle_use_list *uses, struct bundle_path *bundle_path, struct origin origin,
                       const char *text)
{
    struct pool *pool = bundle_path->problems->pool;
    text_list words = text_split(pool, text, "," BLANKS);
    size_t first = uses->count;

    list_each (word, &words) {
        struct bundle_use *use = uses->count > first ? list_last(uses) : NULL;

        if (use && text_alike(*word, "optional")) {
            for (size_t i = first; i < uses->count; i++)
                uses->at[i].optional = true;
        } else if (use && has_variant(use->bundle, *word)) {
            list_add(pool, &use->variants, *word);
        } else if (bundle_exists(bundle_path, *word)) {
            if (!bundle_use_add(uses, bundle_path, origin, *word))
                return;
        } else if (use && bundle_output(use->bundle, *word)) {
            list_add(pool, &use->outputs, *word);
        } else if (use && text_alike(*word, "spare")) {
            use->is_spare = use->optional = true;
        } else {
            problem_add(bundle_path->problems, SEVERITY_ERROR, origin, "%s",
                        why_missing(bundle_path, *word, use ? use->bundle : NULL));
            uses->count = first;
            return;
        }
    }
}

/* An empty list allows every name. */
static bool allows(const text_list *names, const char *name)
{
    list_each (each, names)
        if (text_alike(*each, name))
            return true;
    return !names->count;
}

bool bundle_use_allows_variant(const struct bundle_use *use, const char *name)
{
    return allows(&use->variants, name);
}

bool bundle_use_allows_output(const struct bundle_use *use, const char *name)
{
    return allows(&use->outputs, name);
}
