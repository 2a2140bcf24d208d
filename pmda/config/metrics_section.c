/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/metrics_section.h"

#include <string.h>

#include "common/text.h"
#include "config/entry.h"

enum {
    CHOICES_MAX = 4096
};

static void add_choice(metric_choice_list *choices, struct problems *problems,
                       struct metric_choice choice)
{
    if (choices->count < CHOICES_MAX)
        list_add(problems->pool, choices, choice);
    else
        problem_add(problems, SEVERITY_ERROR, (struct origin){choice.origin.file, 0},
                    "the section names more than %d formulas and groups, and the rest are ignored; "
                    "remove some",
                    CHOICES_MAX);
}

/* A formula cannot end in two words, so the last one can only be the option. */
static bool cut_optional(char *formula)
{
    char *last = formula + strlen(formula);

    while (last > formula && !strchr(BLANKS, last[-1]))
        last--;
    if (!text_alike(last, "optional") || expr_awaits_operand(formula, last))
        return false;
    *last = '\0';
    return true;
}

static void add_definition(struct metrics_section *section, struct problems *problems,
                           struct origin origin, const char *key, char *value)
{
    bool is_formula = !strchr(key, '.'), optional = is_formula && cut_optional(value);

    definitions_add(&section->definitions, problems, origin, key, text_trim(value));
    if (is_formula && text_is_identifier(key) && definitions_find(&section->definitions, key))
        add_choice(&section->choices, problems, (struct metric_choice){origin, key, "", optional});
}

void metric_choices_add(metric_choice_list *choices, struct problems *problems,
                        struct origin origin, const char *line)
{
    text_list words = text_split(problems->pool, line, "," BLANKS);
    bool optional = words.count > 1 && text_alike(*list_last(&words), "optional");
    const char *error = entry_check_characters(problems->pool, line);

    if (!error && strpbrk(line, "=@/*+("))
        error = "only names can stand here; define the formula under [metrics]";
    if (error) {
        problem_add(problems, SEVERITY_ERROR, origin, "%s", error);
        return;
    }
    if (optional)
        words.count--;
    for (size_t i = 0; i < words.count; i++) {
        char *modifiers = (char *)words.at[i];
        const char *name = strsep(&modifiers, ":");

        add_choice(choices, problems,
                   (struct metric_choice){origin, name, modifiers ?: "", optional});
    }
}

void metrics_section_add(struct metrics_section *section, struct problems *problems,
                         struct origin origin, char *line)
{
    size_t key_length = strcspn(line, "=@/*+(");

    if (line[key_length] == '=') {
        line[key_length] = '\0';
        add_definition(section, problems, origin, text_trim(line),
                       text_trim(line + key_length + 1));
    } else if (line[key_length]) {
        problem_add(problems, SEVERITY_ERROR, origin,
                    "'%.60s' is a formula or an event, and has no name; write NAME = FORMULA",
                    line);
    } else {
        metric_choices_add(&section->choices, problems, origin, line);
    }
}
