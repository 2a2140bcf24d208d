/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file of saved ids gives back whatever was put in it. */
#include "unit/fixture.h"

enum {
    FILES = 20,
    NAMES = 200,
    NAME_LENGTH_MAX = 6
};

/* Half the bytes are those that mean something in the file. */
static const char *random_name(void)
{
    char *name = pool_alloc(&fixture.pool, NAME_LENGTH_MAX + 1, 1);

    for (size_t i = random_below(NAME_LENGTH_MAX + 1); i--;)
        name[i] = (char)(random_below(2) ? *PICK(" ", "\n", "\r", "\t", "=", "0", "a", ":", ".")
                                         : 1 + (int)random_below(255));
    return name;
}

static struct state_file state_file(void)
{
    return (struct state_file){.path = pool_printf(&fixture.pool, "%s/ids", fixture.directory)};
}

TEST(any_name_is_read_back_as_it_was_written)
{
    for (int i = 0; i < FILES; i++) {
        struct state_file written = state_file(), read = state_file();
        struct ids before = {0}, after = {0};

        for (int n = 0; n < NAMES; n++)
            ids_assign(&before, (enum id_kind)random_below(ID_KINDS), random_name());
        state_save(&written, &before, false);
        state_load(&read, &after);
        assert_false(written.write_error || read.read_error || read.damaged);
        assert_int_equal(after.records.count, before.records.count);
        list_each (record, &before.records)
            assert_int_equal(ids_find(&after, (*record)->kind, (*record)->name), (*record)->number);
        ids_free(&before);
        ids_free(&after);
    }
}

TEST(a_record_that_cannot_have_been_written_is_left_out)
{
    static const char *const lines[] = {"domain 70000",      "domain 70000 a\tb", "domain 70000  a",
                                        "domain 70000x a",   "domain 70000=6",    "domain 70000=6g",
                                        "domain 70000= 610a"};

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct state_file file = state_file();
        struct ids ids = {0};

        fixture_write("ids", pool_printf(&fixture.pool, "perfevent-ids 1\n%s\n", lines[i]));
        state_load(&file, &ids);
        assert_true(file.damaged);
        assert_int_equal(ids.records.count, 0);
        ids_free(&ids);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(any_name_is_read_back_as_it_was_written),
        FIXTURE_TEST(a_record_that_cannot_have_been_written_is_left_out),
    };

    return cmocka_run_group_tests_name("state", tests, NULL, NULL);
}
