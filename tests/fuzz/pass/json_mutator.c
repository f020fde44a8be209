/* libFuzzer's mutation hooks for JSON input. Byte mutations nearly always break the syntax, so
 * these mostly edit the is_parsed tree. Keys and values that the seeds use spread by crossover. */
#include <glib.h>
#include <json.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

static const char *const sample_values[] = {
    "true", "false", "null", "0",          "-1", "1e999", "18446744073709551616",
    "\"\"", "[]",    "{}",   "[\"heap\"]", "[1]"};

struct member {
    json_object *parent;
    const char *key; /* owned by `parent` */
    json_object *value;
};

static json_object *parse_json(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    return json_tokener_parse(text);
}

/* Returns the size written, or 0 if the text of `root` exceeds `max_size`. */
static size_t write_json(json_object *root, uint8_t *data, size_t max_size)
{
    size_t size;
    const char *text = json_object_to_json_string_length(root, JSON_C_TO_STRING_PLAIN, &size);
    if (size > max_size)
        return 0;
    memcpy(data, text, size);
    return size;
}

static bool has_members(json_object *value)
{
    return json_object_is_type(value, json_type_object) && json_object_object_length(value) > 0;
}

/* Returns a random member of `object`, at most `depth` levels down. `object` must have members. */
static struct member choose_member(json_object *object, int depth, GRand *rng)
{
    struct json_object_iterator iterator = json_object_iter_begin(object);
    for (int index = g_rand_int_range(rng, 0, json_object_object_length(object)); index; index--)
        json_object_iter_next(&iterator);
    struct member member = {object, json_object_iter_peek_name(&iterator),
                            json_object_iter_peek_value(&iterator)};
    return depth > 1 && has_members(member.value) ? choose_member(member.value, depth - 1, rng)
                                                  : member;
}

/* Configs are three levels deep, and most of their meaning is in the last. */
static int choose_depth(GRand *rng)
{
    return MIN(g_rand_int_range(rng, 1, 9), 3);
}

static char *mutate_string(const char *text)
{
    size_t size = strlen(text), max_size = size + 32;
    char *copy = g_strndup(text, max_size);
    copy[LLVMFuzzerMutate((uint8_t *)copy, size, max_size)] = 0;
    return copy;
}

static void mutate_member(struct member member, GRand *rng)
{
    int choice = g_rand_int_range(rng, 0, 8);
    json_object *value;
    if (choice == 0) {
        json_object_object_del(member.parent, member.key);
        return;
    }
    g_autofree char *key = choice == 1 ? mutate_string(member.key) : g_strdup(member.key);
    if (choice > 2 && json_object_is_type(member.value, json_type_string)) {
        g_autofree char *text = mutate_string(json_object_get_string(member.value));
        value = json_object_new_string(text);
    } else if (choice > 2 && json_object_is_type(member.value, json_type_boolean)) {
        value = json_object_new_boolean(!json_object_get_boolean(member.value));
    } else {
        value = json_tokener_parse(
            sample_values[g_rand_int_range(rng, 0, G_N_ELEMENTS(sample_values))]);
    }
    json_object_object_add(member.parent, key, value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) rng = g_rand_new_with_seed(seed);
    g_autoptr(json_object) root = parse_json(data, size);
    if (!has_members(root) || !g_rand_int_range(rng, 0, 16))
        return LLVMFuzzerMutate(data, size, max_size);
    mutate_member(choose_member(root, choose_depth(rng), rng), rng);
    return write_json(root, data, max_size);
}

/* Copies a member of `donor_data` into `data`, at its original depth. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor_data,
                                 size_t donor_size, uint8_t *out, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) rng = g_rand_new_with_seed(seed);
    g_autoptr(json_object) root = parse_json(data, size);
    g_autoptr(json_object) donor = parse_json(donor_data, donor_size);
    if (!has_members(root) || !has_members(donor))
        return 0;
    int depth = choose_depth(rng);
    struct member source = choose_member(donor, depth, rng);
    json_object_object_add(choose_member(root, depth, rng).parent, source.key,
                           json_object_get(source.value));
    return write_json(root, out, max_size);
}
