/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/expr.h"

#include <ctype.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "config/entry.h"
#include "config/expr_token.h"

static const struct binary_operator {
    const char *sign;
    int precedence;
    enum expr_op op;
} operators[] = {
    {"|", 1, EXPR_OR},        {"^", 2, EXPR_XOR},      {"&", 3, EXPR_AND},
    {"<", 4, EXPR_LESS},      {">", 4, EXPR_GREATER},  {"+", 5, EXPR_ADD},
    {"-", 5, EXPR_SUBTRACT},  {"*", 6, EXPR_MULTIPLY}, {"/", 6, EXPR_DIVIDE},
    {"%", 6, EXPR_REMAINDER},
};

static const struct function {
    const char *name;
    enum expr_op op;
} functions[] = {
    {"min", EXPR_MIN},
    {"max", EXPR_MAX},
    {"d_ratio", EXPR_D_RATIO},
    {"aggr_nr", EXPR_AGGR_NR},
    {"source_count", EXPR_SOURCE_COUNT},
    {"has_event", EXPR_HAS_EVENT},
    {"strcmp_cpuid_str", EXPR_CPUID_MATCHES},
};

/* This is written as a literal, but its value changes with each interval. */
#define CPU_TIME "#cpu_time"

static const char *const literals[LITERALS] = {
    [LITERAL_CPUS_ONLINE] = "#num_cpus_online",
    [LITERAL_CORES] = "#num_cores",
    [LITERAL_DIES] = "#num_dies",
    [LITERAL_PACKAGES] = "#num_packages",
    [LITERAL_CPUS] = "#num_cpus",
    [LITERAL_SMT_ON] = "#smt_on",
    [LITERAL_CORE_WIDE] = "#core_wide",
    [LITERAL_HAS_PMEM] = "#has_pmem",
    [LITERAL_SLOTS] = "#slots",
    [LITERAL_TSC_FREQUENCY] = "#system_tsc_freq",
    [LITERAL_TARGET_CPU] = "#target_cpu",
};

/* After an error the token is the end, so every rule returns at once. */
struct parser {
    struct pool *pool;
    const char *text;
    struct token token;
    const char *error;
    unsigned parts, nesting;
};

static struct expr *fail(struct parser *parser, const char *error)
{
    parser->error = parser->error ?: error;
    parser->token = token_at("");
    return NULL;
}

static const char *usual_cure(struct token token)
{
    if (token.kind != TOKEN_SIGN)
        return NULL;
    if (strchr("=!", *token.start))
        return "compare with < or >, and write an event with terms as cpu@event\\=0x3c@";
    if (strchr("&|", *token.start))
        return "write a single & or |";
    return *token.start == '\\' ? "a backslash protects only '-', ',' and '=', and a formula "
                                  "stands on one line"
                                : NULL;
}

static struct expr *expected(struct parser *parser, const char *wanted)
{
    if (parser->token.kind == TOKEN_END)
        return fail(parser, pool_printf(parser->pool,
                                        "the formula ends where it needs %s; complete it, on one "
                                        "line",
                                        wanted));
    return fail(parser, pool_printf(parser->pool, "the formula needs %s at '%.40s'; %s", wanted,
                                    parser->token.start, usual_cure(parser->token) ?: "mend it"));
}

static struct token advance(struct parser *parser)
{
    struct token taken = parser->token;

    parser->token = token_at(taken.start + taken.length);
    return taken;
}

static bool take(struct parser *parser, const char *text)
{
    bool found = token_is(parser->token, text);

    if (found)
        advance(parser);
    return found;
}

static void require(struct parser *parser, const char *text)
{
    if (!take(parser, text))
        expected(parser, pool_printf(parser->pool, "'%s'", text));
}

static struct expr *make(struct parser *parser, struct expr expr)
{
    if (++parser->parts > EXPR_PARTS_MAX)
        return fail(parser,
                    pool_printf(parser->pool, "the formula has more than %d parts; split it",
                                EXPR_PARTS_MAX));
    return memcpy(pool_new(parser->pool, struct expr), &expr, sizeof(expr));
}

static const struct expr *parse_formula(struct parser *parser);

static const struct expr *parse_literal(struct parser *parser)
{
    struct spelling spelling = spelling_start(token_name(parser->pool, advance(parser)));

    if (text_alike(spelling.typed, CPU_TIME))
        return make(parser, (struct expr){.op = EXPR_CPU_TIME});
    spelling_compare(&spelling, CPU_TIME);
    for (int i = 0; i < LITERALS; i++) {
        if (text_alike(spelling.typed, literals[i]))
            return make(parser, (struct expr){EXPR_LITERAL, .literal = (enum literal)i});
        spelling_compare(&spelling, literals[i]);
    }
    return fail(parser,
                pool_printf(parser->pool, "unknown literal '%.60s'; %s", spelling.typed,
                            spelling_advice(parser->pool, &spelling, "see perfevent-metrics(5)")));
}

/* The opening parenthesis has been taken. */
static const struct expr *parse_arguments(struct parser *parser, enum expr_op op)
{
    struct expr call = {.op = op};

    if (expr_op_has_arguments(op)) {
        call.arguments[0] = parse_formula(parser);
        require(parser, ",");
        call.arguments[1] = parse_formula(parser);
    } else if (parser->token.kind == TOKEN_WORD ||
               (parser->token.kind == TOKEN_NUMBER && op == EXPR_CPUID_MATCHES)) {
        call.name = token_name(parser->pool, advance(parser));
    } else {
        expected(parser, "a name");
    }
    require(parser, ")");
    return make(parser, call);
}

static const struct expr *parse_call(struct parser *parser, const char *name)
{
    struct spelling spelling = spelling_start(name);

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (text_alike(name, functions[i].name))
            return parse_arguments(parser, functions[i].op);
        spelling_compare(&spelling, functions[i].name);
    }
    return fail(parser, pool_printf(parser->pool, "unknown function '%.60s'; %s", name,
                                    spelling_advice(parser->pool, &spelling,
                                                    "use min, max, d_ratio, source_count or "
                                                    "has_event, or put an operator before '('")));
}

static const struct expr *parse_word(struct parser *parser)
{
    struct token word = advance(parser);
    const char *name = token_name(parser->pool, word);

    if (take(parser, "("))
        return parse_call(parser, name);
    if (token_is(word, "NaN"))
        return make(parser, (struct expr){EXPR_NUMBER, .number = NAN});
    if (token_is(word, "duration_time"))
        return make(parser, (struct expr){.op = EXPR_DURATION});
    return make(parser,
                (struct expr){EXPR_NAME, .name = name,
                              .hyphenated = token_hyphenated(parser->pool, parser->text, word)});
}

static const struct expr *parse_operand(struct parser *parser)
{
    struct token token = parser->token;
    const struct expr *inner;

    if (token.kind == TOKEN_NUMBER && !isfinite(token.number))
        return fail(parser, pool_printf(parser->pool, "%.60s is too large; write a smaller number",
                                        token_name(parser->pool, token)));
    if (token.kind == TOKEN_NUMBER)
        return make(parser, (struct expr){EXPR_NUMBER, .number = advance(parser).number});
    if (token.kind == TOKEN_LITERAL)
        return parse_literal(parser);
    if (token.kind == TOKEN_WORD && !token_is(token, "if") && !token_is(token, "else"))
        return parse_word(parser);
    if (!take(parser, "("))
        return expected(parser, "a number, a name or '('");
    inner = parse_formula(parser);
    require(parser, ")");
    return inner;
}

static const struct expr *parse_negation(struct parser *parser)
{
    bool negated = false;
    const struct expr *operand;

    while (take(parser, "-"))
        negated = !negated;
    operand = parse_operand(parser);
    return negated ? make(parser, (struct expr){EXPR_NEGATE, .arguments = {operand}}) : operand;
}

static const struct binary_operator *operator_at(struct token token)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (token_is(token, operators[i].sign))
            return &operators[i];
    return NULL;
}

/* Takes the operators that bind more tightly than `above`, from left to right. */
static const struct expr *parse_operators(struct parser *parser, int above)
{
    const struct expr *left = parse_negation(parser);
    const struct binary_operator *next;

    while ((next = operator_at(parser->token)) && next->precedence > above) {
        const struct expr *right;

        advance(parser);
        right = parse_operators(parser, next->precedence);
        left = make(parser, (struct expr){next->op, .arguments = {left, right}});
    }
    return left;
}

static const struct expr *parse_formula(struct parser *parser)
{
    const struct expr *value, *condition, *otherwise;

    if (parser->nesting++ > EXPR_NESTING_MAX)
        return fail(parser,
                    pool_printf(parser->pool, "the formula nests more than %d deep; simplify it",
                                EXPR_NESTING_MAX));
    value = parse_operators(parser, 0);
    if (take(parser, "if")) {
        condition = parse_operators(parser, 0);
        require(parser, "else");
        otherwise = parse_formula(parser);
        value = make(parser, (struct expr){EXPR_IF, .arguments = {condition, value, otherwise}});
    }
    parser->nesting--;
    return value;
}

const struct expr *expr_parse(struct pool *pool, const char *text, const char **error)
{
    struct parser parser = {.pool = pool, .text = text, .token = token_at(text)};
    const struct expr *expr;

    if ((*error = entry_check_characters(pool, text)))
        return NULL;
    expr = parse_formula(&parser);
    if (parser.token.kind != TOKEN_END)
        expected(&parser, "an operator");
    *error = parser.error;
    return parser.error ? NULL : expr;
}

static bool ends_in_word(const char *text, const char *end, const char *word)
{
    const char *start = end;

    while (start > text && (isalnum((unsigned char)start[-1]) || strchr("_.", start[-1])))
        start--;
    return token_is((struct token){.start = start, .length = (size_t)(end - start)}, word);
}

bool expr_awaits_operand(const char *text, const char *at)
{
    while (at > text && strchr(BLANKS, at[-1]))
        at--;
    return at == text || strchr("|^&<>+-*/%(,\"'", at[-1]) || ends_in_word(text, at, "if") ||
           ends_in_word(text, at, "else");
}
