/* A redirection takes two kinds of writes, both to data:
 *
 * 1. The function's entry in the dynamic symbol table of the object that defines it. The loader
 *    then resolves later lookups to the wrapper (lazy binding, dlopen, dlsym), by its own rules for
 *    scopes and symbol versions.
 * 2. The relocated pointers, mostly GOT entries, that already hold the function's address.
 *
 * No page becomes executable, so MemoryDenyWriteExecute allows both. */
#include "rtclient/wrappers/redirect.h"

#include "rtclient/base/system_call.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

enum { VERSION_HIDDEN = 0x8000 };

struct elf_object {
    const struct dl_phdr_info *info;
    const Elf64_Dyn *dynamic;
    Elf64_Sym *symbols;
    const char *strings;
    const uint32_t *gnu_hash, *sysv_hash;
    const Elf64_Half *versions;
    struct address_range relocations, plt_relocations;
    size_t relative_count; /* leading entries of `relocations` that name no symbol */
};

/* Returns the segment of `type` that contains `address`, or the first if `address` is NULL. */
static const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, Elf64_Word type,
                                      const void *address)
{
    for (const Elf64_Phdr *it = info->dlpi_phdr; it < info->dlpi_phdr + info->dlpi_phnum; it++)
        if (it->p_type == type &&
            (!address || (uintptr_t)address - info->dlpi_addr - it->p_vaddr < it->p_memsz))
            return it;
    return NULL;
}

static struct elf_object parse_object(const struct dl_phdr_info *info)
{
    struct elf_object object = {.info = info};
    const Elf64_Phdr *segment = find_segment(info, PT_DYNAMIC, NULL);
    if (!segment)
        return object;
    object.dynamic = (void *)(info->dlpi_addr + segment->p_vaddr);
    /* The loader has added the load address, unless the dynamic section is read-only. */
    uintptr_t bias = segment->p_flags & PF_W ? 0 : info->dlpi_addr;
    for (const Elf64_Dyn *entry = object.dynamic; entry->d_tag != DT_NULL; entry++) {
        uintptr_t value = entry->d_un.d_val, address = bias + value;
        // clang-format off
        switch (entry->d_tag) {
        case DT_SYMTAB:    object.symbols = (void *)address; break;
        case DT_STRTAB:    object.strings = (void *)address; break;
        case DT_GNU_HASH:  object.gnu_hash = (void *)address; break;
        case DT_HASH:      object.sysv_hash = (void *)address; break;
        case DT_VERSYM:    object.versions = (void *)address; break;
        case DT_RELA:      object.relocations.start = address; break;
        case DT_RELASZ:    object.relocations.size = value; break;
        case DT_RELACOUNT: object.relative_count = value; break;
        case DT_JMPREL:    object.plt_relocations.start = address; break;
        case DT_PLTRELSZ:  object.plt_relocations.size = value; break;
        default:           break;
        }
        // clang-format on
    }
    return object;
}

static bool is_function_definition(const struct elf_object *object, uint32_t index,
                                   const char *name)
{
    const Elf64_Sym *symbol = &object->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           strcmp(object->strings + symbol->st_name, name) == 0;
}

static uint32_t compute_gnu_hash(const char *name)
{
    uint32_t hash = 5381;
    for (const char *character = name; *character; character++)
        hash = hash * 33 + (uint8_t)*character;
    return hash;
}

/* Returns the lowest index above `previous` of a symbol that defines `name`, or 0. Each symbol
 * version has its own index. */
static uint32_t find_symbol(const struct elf_object *object, const char *name, uint32_t hash,
                            uint32_t previous)
{
    if (!object->gnu_hash) {
        uint32_t symbol_count = object->sysv_hash ? object->sysv_hash[1] : 0;
        for (uint32_t index = previous + 1; index < symbol_count; index++)
            if (is_function_definition(object, index, name))
                return index;
        return 0;
    }
    uint32_t bucket_count = object->gnu_hash[0], first_index = object->gnu_hash[1];
    const uint32_t *buckets = object->gnu_hash + 4 + 2 * (size_t)object->gnu_hash[2];
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t chain_entry = buckets[bucket_count + index - first_index];
        if (index > previous && (chain_entry | 1) == (hash | 1) &&
            is_function_definition(object, index, name))
            return index;
        if (chain_entry & 1)
            break;
    }
    return 0;
}

static struct address_range find_definition(const struct elf_object *object,
                                            const struct function_lookup *lookup,
                                            bool is_old_version)
{
    struct address_range current = {}, old = {};
    for (uint32_t index = 0; (index = find_symbol(object, lookup->name, lookup->hash, index));) {
        const Elf64_Sym *symbol = &object->symbols[index];
        bool is_hidden = object->versions && object->versions[index] & VERSION_HIDDEN;
        *(is_hidden ? &old : &current) =
            (struct address_range){object->info->dlpi_addr + symbol->st_value, symbol->st_size};
    }
    if (!is_old_version)
        return current;
    return old.start == current.start ? (struct address_range){} : old;
}

struct search {
    struct function_lookup *begin, *end;
    enum lookup_mode mode;
    bool is_past_wrappers;
};

/* Returns nonzero once every lookup is final. */
static int search_object(struct dl_phdr_info *info, size_t, void *data)
{
    struct search *search = data;
    if (find_segment(info, PT_LOAD, (void *)search_object)) {
        search->is_past_wrappers = true;
        return 0;
    }
    struct elf_object object = parse_object(info);
    bool is_complete = true;
    for (struct function_lookup *it = search->begin; it < search->end; it++) {
        if (it->is_final)
            continue;
        struct address_range found =
            find_definition(&object, it, search->mode == LOOKUP_OLD_VERSION);
        it->is_final = found.start && (search->mode == LOOKUP_FIRST || search->is_past_wrappers);
        if (it->is_final || !it->code.start)
            it->code = found;
        is_complete &= it->is_final;
    }
    return is_complete;
}

void find_functions(struct function_lookup *lookups, size_t count, enum lookup_mode mode)
{
    for (size_t i = 0; i < count; i++)
        lookups[i].hash = compute_gnu_hash(lookups[i].name);
    dl_iterate_phdr(search_object, &(struct search){lookups, lookups + count, mode, false});
    for (size_t i = 0; i < count; i++)
        if (lookups[i].destination)
            __atomic_store_n(lookups[i].destination, (void *)lookups[i].code.start,
                             __ATOMIC_RELAXED);
}

struct address_range find_function(const char *name, enum lookup_mode mode)
{
    struct function_lookup lookup = {.name = name};
    find_functions(&lookup, 1, mode);
    return lookup.code;
}

struct address_range find_object(const void *address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found))
        return (struct address_range){};
    return (struct address_range){(uintptr_t)found.dlfo_map_start,
                                  (uintptr_t)found.dlfo_map_end - (uintptr_t)found.dlfo_map_start};
}

static int copy_first_object(struct dl_phdr_info *info, size_t, void *copy)
{
    *(struct dl_phdr_info *)copy = *info;
    return 1;
}

bool is_in_executable(const void *address)
{
    struct dl_phdr_info info = {};
    dl_iterate_phdr(copy_first_object, &info);
    return address && find_segment(&info, PT_LOAD, address);
}

bool is_needed_by_executable(const char *library_name)
{
    struct dl_phdr_info info = {};
    dl_iterate_phdr(copy_first_object, &info);
    struct elf_object object = parse_object(&info);
    for (const Elf64_Dyn *entry = object.dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && object.strings &&
            strstr(object.strings + entry->d_un.d_val, library_name))
            return true;
    return false;
}

/* The state of redirect_functions. */
struct redirector {
    struct redirection *begin, *end;
    uintptr_t lowest_original, highest_original, page_mask;
    struct address_range unprotected; /* read-only pages that are writable at present */
};

static void restore_protection(struct redirector *redirector)
{
    if (redirector->unprotected.size)
        SYS(mprotect, redirector->unprotected.start, redirector->unprotected.size, PROT_READ);
    redirector->unprotected = (struct address_range){};
}

/* Returns the whole pages around `address` that hold read-only data and no instruction. */
static struct address_range find_read_only_pages(const struct elf_object *object,
                                                 const Elf64_Phdr *segment, const void *address,
                                                 uintptr_t page_mask)
{
    uintptr_t start = object->info->dlpi_addr + segment->p_vaddr;
    uintptr_t end = start + segment->p_memsz;
    if (segment->p_flags & PF_X) {
        /* Linkers that put the symbol table in the text segment (gold; GNU ld on AArch64) put the
         * relocations after it, and the first instruction after those. */
        struct address_range last =
            object->plt_relocations.size ? object->plt_relocations : object->relocations;
        bool is_usual_layout = last.start > (uintptr_t)address && last.start < end;
        end = is_usual_layout ? last.start + last.size : start;
    } else if (segment->p_type == PT_LOAD) {
        end += ~page_mask;
    }
    /* The loader too rounds the end of PT_GNU_RELRO down. */
    return (struct address_range){start & page_mask, (end & page_mask) - (start & page_mask)};
}

/* Returns false if `address` cannot be made writable. */
static bool write_word(struct redirector *redirector, const struct elf_object *object,
                       uintptr_t *address, uintptr_t value)
{
    const Elf64_Phdr *segment = find_segment(object->info, PT_LOAD, address);
    const Elf64_Phdr *relro = find_segment(object->info, PT_GNU_RELRO, address);
    if (!segment)
        return false;
    struct address_range pages = {};
    if (relro || !(segment->p_flags & PF_W))
        pages =
            find_read_only_pages(object, relro ? relro : segment, address, redirector->page_mask);
    if (!is_in_range(pages, address)) {
        if (!(segment->p_flags & PF_W))
            return false;
    } else if (!is_in_range(redirector->unprotected, address)) {
        restore_protection(redirector);
        if (SYS(mprotect, pages.start, pages.size, PROT_READ | PROT_WRITE))
            return false;
        redirector->unprotected = pages;
    }
    __atomic_store_n(address, value, __ATOMIC_RELEASE);
    return true;
}

static int redirect_symbols(struct dl_phdr_info *info, size_t, void *data)
{
    struct redirector *redirector = data;
    struct elf_object object = parse_object(info);
    struct address_range mapping = find_object(object.dynamic);
    for (struct redirection *it = redirector->begin; it < redirector->end; it++) {
        if (!is_in_range(mapping, it->original))
            continue;
        uint32_t hash = compute_gnu_hash(it->name);
        for (uint32_t index = 0; (index = find_symbol(&object, it->name, hash, index));) {
            uintptr_t *value = &object.symbols[index].st_value;
            if (info->dlpi_addr + *value == (uintptr_t)it->original &&
                !write_word(redirector, &object, value, (uintptr_t)it->wrapper - info->dlpi_addr))
                it->original = NULL;
        }
    }
    restore_protection(redirector);
    return 0;
}

static bool is_address_relocation(const Elf64_Rela *relocation)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
#ifdef __x86_64__
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
#else
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
#endif
}

static void redirect_relocations(struct redirector *redirector, const struct elf_object *object,
                                 struct address_range table, size_t first_index)
{
    for (size_t index = first_index; index < table.size / sizeof(Elf64_Rela); index++) {
        const Elf64_Rela *relocation = (const Elf64_Rela *)table.start + index;
        uintptr_t *pointer = (uintptr_t *)(object->info->dlpi_addr + relocation->r_offset);
        if (!is_address_relocation(relocation) || (uintptr_t)pointer % sizeof *pointer)
            continue;
        uintptr_t value = __atomic_load_n(pointer, __ATOMIC_RELAXED);
        if (value < redirector->lowest_original || value > redirector->highest_original)
            continue;
        /* Aliases such as __libc_malloc have the same address, and are not redirected. */
        const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
        for (const struct redirection *it = redirector->begin; it < redirector->end; it++)
            if (value == (uintptr_t)it->original &&
                strcmp(object->strings + symbol->st_name, it->name) == 0)
                write_word(redirector, object, pointer, (uintptr_t)it->wrapper);
    }
}

static int redirect_pointers(struct dl_phdr_info *info, size_t, void *redirector)
{
    struct elf_object object = parse_object(info);
    if (!object.symbols || !object.strings)
        return 0;
    redirect_relocations(redirector, &object, object.relocations, object.relative_count);
    redirect_relocations(redirector, &object, object.plt_relocations, 0);
    restore_protection(redirector);
    return 0;
}

void redirect_functions(struct redirection *redirections, size_t count)
{
    struct redirector redirector = {.begin = redirections,
                                    .end = redirections + count,
                                    .lowest_original = UINTPTR_MAX,
                                    .page_mask = -getauxval(AT_PAGESZ)};
    dl_iterate_phdr(redirect_symbols, &redirector);
    for (size_t i = 0; i < count; i++) {
        uintptr_t original = (uintptr_t)redirections[i].original;
        if (original && original < redirector.lowest_original)
            redirector.lowest_original = original;
        if (original > redirector.highest_original)
            redirector.highest_original = original;
    }
    dl_iterate_phdr(redirect_pointers, &redirector);
}
