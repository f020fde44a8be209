#include "common/demangle/demangle.h"
#include "common/demangle/function_match.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_name(const char *symbol, enum name_format format, const char *expected)
{
    g_autofree char *name = demangle_with_format(symbol, format);
    assert_string_equal(name, expected);
}

/* Only the function's own return type is left out, not those in its template's arguments. */
static void test_formats(void **)
{
    static const char symbol[] = "_Z3runIPFviEEiT_";
    assert_name(symbol, NAME_WITH_RETURN_TYPE, "int run<void (*)(int)>(void (*)(int))");
    assert_name(symbol, NAME_WITH_PARAMETERS, "run<void (*)(int)>(void (*)(int))");
    assert_name(symbol, NAME_WITHOUT_PARAMETERS, "run<void (*)(int)>");
    assert_name(symbol, NAME_WITHOUT_ARGUMENTS, "run");
    assert_name("_ZZ3runIiEvT_ENKUlvE_clEv", NAME_WITH_PARAMETERS,
                "run<int>(int)::'lambda'()::operator()() const");
    assert_name("_ZZ11sort_valuesPiENK3$_0clIiiEEDaT_T0_", NAME_WITH_PARAMETERS,
                "sort_values(int*)::$_0::operator()<int, int>(int, int) const");
    assert_name("_ZltIiEbT_S0_", NAME_WITHOUT_ARGUMENTS, "operator<");
}

static void test_unmangled_symbols(void **)
{
    static const char *const symbols[] = {"", "f", "Pi", "_Z", "_Zzz", "_R", "_RNG_seed", "_ZN17h"};
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        assert_name(symbols[i], NAME_WITH_PARAMETERS, symbols[i]);
}

static void test_rust_symbols(void **)
{
    assert_name("_ZN60_$LT$shapes..Ring$LT$T$GT$$u20$as$u20$core..fmt..Display$GT$3fmt"
                "17h0123456789abcdefE.llvm.7",
                NAME_WITH_PARAMETERS, "<shapes::Ring<T> as core::fmt::Display>::fmt");
    assert_name("_RINvCs1_6shapes4areadE.llvm.7", NAME_WITH_PARAMETERS, "shapes::area::<f64>");
    assert_name("_RINvCs1_6shapes4areadE", NAME_WITHOUT_ARGUMENTS, "shapes::area");
}

static void append_repeated(GString *text, const char *unit, size_t count)
{
    while (count--)
        g_string_append(text, unit);
}

/* Frees `symbol`. Its name must be `prefix` and a hash, and `pattern` must match it. */
static void assert_abbreviation(GString *symbol, const char *prefix, const char *pattern)
{
    g_autofree char *text = g_string_free(symbol, FALSE), *name = demangle(text);
    g_autofree char *start = g_strndup(name, strlen(name) - strlen(" #0123456789abcdef"));
    assert_string_equal(start, prefix);
    assert_int_not_equal(match_function(pattern, text, ""), MATCH_NONE);
    assert_int_equal(match_function(name, text, ""), MATCH_EXACT);
}

/* Each parameter is a pointer to a function that takes the previous parameter twice. */
static void test_exponential_parameters(void **)
{
    static const char base36[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    GString *symbol = g_string_new("_Z4callPFviE");
    for (int index = 0; index < 100; index += 2)
        g_string_append_printf(symbol, "PFvS%1$c%2$c_S%1$c%2$c_E", base36[index / 36],
                               base36[index % 36]);
    g_autofree char *text = g_string_free(symbol, FALSE), *name = demangle(text);
    assert_true(g_str_has_prefix(name, "call(void (*)(int), "));
    assert_in_range(strlen(name), 100, 10000);
}

static void test_deep_nesting(void **)
{
    GString *symbol = g_string_new("_Z4walkI");
    append_repeated(symbol, "4NodeI", 30000);
    g_string_append(symbol, "i");
    append_repeated(symbol, "E", 30000);
    assert_abbreviation(g_string_append(symbol, "Evv"), "walk<...>()", "walk");

    /* These take the most stack for each byte. */
    static const char *const units[] = {"P", "K", "Tp", "J", "Z", "F", "Xnt", "DTcl", "N1aI"};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        g_autoptr(GString) nested = g_string_new("_Z4walkI");
        append_repeated(nested, units[i], (MAX_SYMBOL_LENGTH - 20) / strlen(units[i]));
        g_autofree char *name = demangle(g_string_append(nested, "iEvv")->str);
        assert_in_range(strlen(name), 1, MAX_NAME_LENGTH);
    }
}

static void test_symbol_over_the_limit(void **)
{
    g_autoptr(GString) symbol = g_string_new("_Z4walk");
    append_repeated(symbol, "i", MAX_SYMBOL_LENGTH);
    g_autofree char *first = demangle(symbol->str);
    g_autofree char *second = demangle(g_string_append(symbol, "d")->str);
    assert_true(g_str_has_prefix(first, "_Z4walk"));
    assert_in_range(strlen(first), 1, 300);
    assert_string_not_equal(first, second);
}

/* Each tuple holds the previous one and a back-reference to it. */
static void test_exponential_rust_symbol(void **)
{
    static const char base62[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    enum { DEPTH = 40 };
    GString *symbol = g_string_new("_RINvC6shapes4area");
    size_t first_offset = symbol->len - strlen("_R");
    append_repeated(symbol, "T", DEPTH);
    g_string_append(symbol, "d");
    for (size_t level = DEPTH; level > 0; level--)
        g_string_append_printf(symbol, "B%c_E", base62[first_offset + level - 1]);
    assert_abbreviation(g_string_append(symbol, "E"), "shapes::area<...>", "shapes::area");
}

static void test_patterns(void **)
{
    static const struct {
        const char *pattern, *symbol;
        enum function_match expected;
    } cases[] = {
        {"io::flush", "_ZN2io12_GLOBAL__N_15flushEv", MATCH_BARE},
        {"io::flush()", "_ZN2io12_GLOBAL__N_15flushEv", MATCH_BARE},
        {"io::fl*", "_ZN2io12_GLOBAL__N_15flushEv", MATCH_WILDCARD},
        {"(anonymous namespace)::flush", "_ZN2io12_GLOBAL__N_15flushEv", MATCH_UNSCOPED},
        {"(anonymous namespace)::flush", "_ZN2io5flushEv", MATCH_NONE},
        {"title(int)", "_Z5titleB5cxx11i", MATCH_BARE},
        {"title[abi:cxx11]", "_Z5titleB5cxx11i", MATCH_BARE},
        {"title[abi:v2]", "_Z5titleB5cxx11i", MATCH_NONE},
        {"Cube::scale(Cube)", "_ZNW5solidW4core4Cube5scaleES1_", MATCH_BARE},
        {"Cube@solid.core::scale", "_ZNW5solidW4core4Cube5scaleES1_", MATCH_BARE},
        {"Cube@solid::scale", "_ZNW5solidW4core4Cube5scaleES1_", MATCH_NONE},
        {"area", "_ZW5solidWP4flat4areai", MATCH_BARE},
        {"are", "_ZW5solidWP4flat4areai", MATCH_NONE},
        {"int twice<int>(int)", "_Z5twiceIiET_S0_", MATCH_EXACT},
        {"twice<int>", "_Z5twiceIiET_S0_", MATCH_BARE},
        {"twice<Box<int> >(Box<int>)", "_Z5twiceI3BoxIiEET_S2_", MATCH_EXACT},
        {"operator< <int>", "_ZltIiEbT_S0_", MATCH_BARE},
        {"run()::{lambda()#1}::operator()() const", "_ZZ3runvENKUlvE_clEv", MATCH_EXACT},
        {"run()::{lambda(int)#2}::operator()", "_ZZ3runvENKUliE0_clEi", MATCH_BARE},
        {"run()::{lambda(int)#1}::operator()", "_ZZ3runvENKUliE0_clEi", MATCH_NONE},
        {"*{lambda*", "_ZZ3runvENKUlvE_clEv", MATCH_WILDCARD},
        {"run() [clone .cold]", "_Z3runv.cold", MATCH_EXACT},
        {"swap_values", "_ZN3BoxIiEF11swap_valuesERS0_", MATCH_UNSCOPED},
        {"Box::swap_values", "_ZN3BoxIiEF11swap_valuesERS0_", MATCH_BARE},
        {"Box::friend swap_values", "_ZN3BoxIiEF11swap_valuesERS0_", MATCH_BARE},
        {"Box::swap*", "_ZN3BoxIiEF11swap_valuesERS0_", MATCH_WILDCARD},
        {"*Z3*", "_Z3runv", MATCH_NONE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        enum function_match match = match_function(cases[i].pattern, cases[i].symbol, "");
        if (match != cases[i].expected)
            fail_msg("'%s' on %s: match %d, expected %d", cases[i].pattern, cases[i].symbol, match,
                     cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_formats),
        cmocka_unit_test(test_unmangled_symbols),
        cmocka_unit_test(test_rust_symbols),
        cmocka_unit_test(test_exponential_parameters),
        cmocka_unit_test(test_deep_nesting),
        cmocka_unit_test(test_symbol_over_the_limit),
        cmocka_unit_test(test_exponential_rust_symbol),
        cmocka_unit_test(test_patterns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
