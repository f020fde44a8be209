/* Filters: the sites that each picks, and what is said of a malformed one. */
#include "pass/config/filter.h"
#include "tests/unit/pass/messages.h"

static const char sample[] = "source_filename = \"src/app.c\"\n"
                             "define void @_Z4loopi(i32 %n, ptr %p) {\n"
                             "  br label %top\n"
                             "top:\n"
                             "  %a = add nuw i8 1, 255\n"
                             "  %b = add nsw i32 %n, 8\n"
                             "  %c = mul i128 0, 18446744073709551616\n"
                             "  %d = fadd nnan double 0.0, 1.0\n"
                             "  br label %top\n"
                             "}\n"
                             "define void @plain(i32 %n, ptr %p) {\n"
                             "  %e = sub i32 %n, %n\n"
                             "  %f = call i32 %p()\n"
                             "  %g = call i32 null()\n"
                             "  %h = call i32 @other()\n"
                             "  ret void\n"
                             "}\n"
                             "declare i32 @other()\n";

static bool enable_with_filter(struct instr_config *config, const char *opportunity,
                               const char *filter)
{
    bool is_call = g_str_equal(opportunity, "call");
    return instr_config_enable(config, "instruction_post", opportunity,
                               is_call ? "callee,callee_name" : "size,right,flags,id", filter,
                               reset_reporter());
}

static bool record_name(const struct instr_site *site, void *names)
{
    g_string_append(names, value_get_name(site->value));
    return false;
}

static void assert_selected_sites(const char *opportunity, const char *filter, const char *expected)
{
    g_autoptr(Module) module = module_parse(sample);
    g_autoptr(GString) names = g_string_new(NULL);
    struct instr_config *config = instr_config_new();
    if (!enable_with_filter(config, opportunity, filter))
        fail_msg("%s", messages->str);
    assert_true(instr_instrument(
        module, &(struct instr_options){&config, 1, .pick = record_name, .data = names}));
    if (!g_str_equal(names->str, expected))
        fail_msg("%s picks '%s', not '%s'", filter, names->str, expected);
    instr_config_free(config);
}

static void test_filter_selects_by_number(void **)
{
    /* d and e have no constant integer on the right, so no test of it rules them out. */
    static const char *const rows[][2] = {
        {" ", "abcde"},
        {"size == 4", "be"},
        {"size!=4", "acd"},
        {"size < 4 || size >= 16", "ac"},
        {"size <= 4 && size > 1", "be"},
        {"size == 1 || size == 4 && id == -5", "ae"},
        {"(size == 1 || size == 4) && id == -5", "e"},
        {"size == 0x10 || size == 010 || size == 0b1", "acd"},
        {"right == -1", "ade"},
        {"right == 255", "de"},
        {"!(right == 8)", "acde"},
        {"right == 18446744073709551616", "cde"},
        {"right > 9223372036854775807", "cde"},
        {"flags.nuw", "a"},
        {"!flags.nsw && !flags.nnan", "ace"},
        {"flags == 4", "d"},
        {"has_loop", "abcd"},
        {"!has_loop", "e"},
        {"function_size == 6", "abcd"},
        {"source_line == 0 && id < -3", "de"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        assert_selected_sites("numeric", rows[i][0], rows[i][1]);
}

static void test_filter_selects_by_string_and_pointer(void **)
{
    assert_selected_sites("numeric", "function_name == \"loop(int)\"", "abcd");
    static const char *const rows[][2] = {
        {"callee == null", "fg"},
        {"callee != null", "fh"},
        {"callee_name == null", "fg"},
        {"callee_name != \"other\"", "fg"},
        {"callee_name == \"\"", ""},
        {"callee_name.startswith(\"ot\")", "h"},
        {"callee_name.startswith(\"er\")", ""},
        {"callee_name . endswith ( \"er\" )", "h"},
        {"!callee_name.contains(\"the\")", "fg"},
        {"callee_name.matches(\"^[m-p]t(h|x)+\")", "h"},
        {"source_file.endswith(\"/app.c\")", "fgh"},
        {"source_file.matches(\"^app\")", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        assert_selected_sites("call", rows[i][0], rows[i][1]);
}

static void test_empty_string_is_a_string(void **)
{
    g_autoptr(Module) module = module_parse("@0 = global i8 0\n@named = global i8 0");
    struct instr_config *config = instr_config_new();
    assert_true(instr_config_enable(config, "global_pre", "global", "name", "name == \"\"", NULL));
    assert_true(instr_instrument(module, &(struct instr_options){&config, .config_count = 1}));
    assert_ir_contains(module, "call void @__instrumentor_pre_global", true);
    assert_ir_contains(module, "c\"named", false);
    instr_config_free(config);
}

/* Appends a random filter over ids, and returns the set of the sites 1 to 5 that it must pick. */
static unsigned append_random_filter(GString *out, GRand *random, int depth)
{
    enum { ALL = 31 };
    int kind = g_rand_int_range(random, 0, depth ? 5 : 2), site = g_rand_int_range(random, 1, 6);
    if (kind < 2) {
        g_string_append_printf(out, "id %s -%d", kind ? ">" : "==", site);
        return (1u << (site - 1)) - kind;
    }
    g_string_append(out, kind == 2 ? "!(" : "(");
    unsigned set = append_random_filter(out, random, depth - 1);
    if (kind > 2) {
        g_string_append(out, kind == 3 ? " && " : "||");
        unsigned other = append_random_filter(out, random, depth - 1);
        set = kind == 3 ? set & other : set | other;
    }
    g_string_append_c(out, ')');
    return kind == 2 ? ALL & ~set : set;
}

static void test_agrees_with_set_algebra(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GString) filter = g_string_new(NULL), expected = g_string_new(NULL);
        unsigned set = append_random_filter(filter, random, 4);
        for (int site = 0; site < 5; site++)
            if (set >> site & 1)
                g_string_append_c(expected, 'a' + site);
        assert_selected_sites("numeric", filter->str, expected->str);
    }
}

static void test_reports_each_fault_with_a_caret(void **)
{
    static const struct {
        const char *opportunity, *filter;
        int caret;
        const char *detail;
    } rows[] = {
        // clang-format off
        {"numeric", "size == 1 and more text", 10, "unexpected characters at position 10: 'and more t'"},
        {"numeric", "(size == 1", 10, "expected ')' at position 10"},
        {"numeric", "size == 1 && ", 13, "expected property name at position 13"},
        {"numeric", "opcode == 1", 0, "expected enabled property name, got 'opcode'"},
        {"numeric", "!size", 1, "expected boolean value at position 1"},
        {"numeric", "flags.big", 6, "Invalid flag 'big'"},
        {"call", "flags.nuw", 6, "unknown method 'nuw' on property 'flags'"},
        {"call", "callee_name.has(\"a\")", 12, "unknown method 'has' on property 'callee_name'"},
        {"call", "callee_name.startswith", 22, "expected '(' after 'startswith' at position 22"},
        {"call", "callee_name.startswith(\"a\"", 26, "expected ')' to close 'startswith' call at position 26"},
        {"numeric", "size.startswith(\"a\")", 5, "startswith is only valid on string properties not 'size'"},
        {"call", "callee_name == a", 15, "expected string literal at position 15"},
        {"call", "callee_name == \"a", 15, "unclosed string literal starting at position 15"},
        {"numeric", "size", 4, "expected comparison operator after property 'size'"},
        {"call", "callee_name", 11, "expected comparison operator after string property 'callee_name'"},
        {"call", "callee", 6, "expected comparison operator after pointer property 'callee'"},
        {"numeric", "size = 1", 5, "expected comparison operator (==, !=, <, >, <=, >=) at position 5"},
        {"call", "callee_name < \"a\"", 12, "string property 'callee_name' only supports == and != operators"},
        {"numeric", "size == x", 8, "expected integer value at position 8"},
        {"numeric", "size == 0b12", 8, "invalid integer value '0b12'"},
        {"call", "callee == 0", 10, "pointer comparisons only support 'null' as right-hand side, got '0'"},
        {"call", "callee_name.matches(\"(\")", 12, "failed to parse regex '(': parentheses not balanced"},
        // clang-format on
    };
    struct instr_config *config = instr_config_new();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *expected = g_strdup_printf(
            "malformed filter expression for instrumentation opportunity '%s': %s\nFilter: %s\n"
            "        %*s^\n",
            rows[i].opportunity, rows[i].detail, rows[i].filter, rows[i].caret, "");
        assert_false(enable_with_filter(config, rows[i].opportunity, rows[i].filter));
        assert_reported(expected);
    }
    instr_config_free(config);
}

static char *make_nested_filter(size_t depth)
{
    g_autofree char *opening = g_strnfill(depth, '('), *closing = g_strnfill(depth, ')');
    return g_strconcat(opening, "size == 1", closing, NULL);
}

static void test_limits_nesting(void **)
{
    g_autofree char *deepest = make_nested_filter(FILTER_MAX_DEPTH),
                    *too_deep = make_nested_filter(100000);
    assert_selected_sites("numeric", deepest, "a");
    struct instr_config *config = instr_config_new();
    assert_false(enable_with_filter(config, "numeric", too_deep));
    assert_reported("more than 64 nested parentheses at position 64");
    assert_in_range(messages->len, 1, 1000);
    instr_config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_filter_selects_by_number),
        cmocka_unit_test(test_filter_selects_by_string_and_pointer),
        cmocka_unit_test(test_empty_string_is_a_string),
        cmocka_unit_test(test_agrees_with_set_algebra),
        cmocka_unit_test(test_reports_each_fault_with_a_caret),
        cmocka_unit_test(test_limits_nesting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
