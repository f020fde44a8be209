"""Helpers for tests of the pass: a config shorthand, and parsers for instr-opt's output."""

import json
import re

from harness import BIN, BUILD, LLVM, ROOT, run_command, write_file

OPT = BIN / "instr-opt"
PLUGIN = BUILD / "lib/instr/libinstr_pass.so"
LOAD_IR = "define i32 @f(ptr %p) {\n  %v = load i32, ptr %p\n  ret i32 %v\n}\n"
SCOPES = {"module": "module", "global": "global", "function": "function"}
SCOPES |= {"basic_block": "basic_block"}


def get_llvm_include_directory():
    return run_command(f"llvm-config-{LLVM}", "--includedir").stdout.strip()


def make_config(settings=None, **hooks):
    """In pre_load="pointer! id if id > 1", "!" enables replacement and "if" starts a filter."""
    config = {"configuration": settings or {}}
    for key, text in hooks.items():
        position, name = key.split("_", 1)
        section = f"{SCOPES.get(name, 'instruction')}_{position}"
        tokens, _, condition = f" {text}".partition(" if ")
        hook = {"enabled": True, "filter": condition}
        for token in tokens.split():
            hook[token.rstrip("!")] = True
            if token.endswith("!"):
                hook[f"{token[:-1]}.replace"] = True
        section = "special_value" if name == "base_pointer_info" else section
        config.setdefault(section, {})[name] = hook
    return config


def make_full_config(replace):
    """Enables every opportunity and argument of the schema, and replacement if `replace`."""
    schema = json.loads((ROOT / "configs/config.schema.json").read_text())

    def is_enabled(key):
        return key != "filter" and (replace or not key.endswith(".replace"))

    return {
        section: {
            name: dict.fromkeys(filter(is_enabled, hook["properties"]), True)
            for name, hook in members["properties"].items()
        }
        for section, members in schema["properties"].items()
        if section not in ("$schema", "configuration")
    }


def instrument_ir(directory, ir, *configs, flags=(), **options):
    """Runs instr-opt --strict on the textual `ir`. The result's stdout is the instrumented IR."""
    paths = [
        f"--config={write_file(directory / f'c{i}.json', item)}" for i, item in enumerate(configs)
    ]
    return run_command(
        OPT, "--strict", "-S", *paths, *flags, "-", input=ir, cwd=directory, **options
    )


def get_function_body(ir, function):
    return re.search(rf'^define [^@]*@"?{re.escape(function)}"?\(.*?^}}', ir, re.M | re.S)[0]


def list_hook_calls(ir, function="f"):
    """Formats each call like "pre_load(%p, 4)": no prefix, types or freezes; strings inline."""
    strings = dict(re.findall(r'^(@\S+) = .* c"(.*)\\00"', ir, re.M))
    strings |= dict(re.findall(r"(%\S+) = freeze .* (%[\w.]+)", get_function_body(ir, function)))
    calls = []
    for name, text in re.findall(
        r"call .*@\w*?_((?:pre|post)_\w+)\((.*)\)", get_function_body(ir, function)
    ):
        values = [token.split()[-1] for token in text.split(", ") if token]
        calls.append(f"{name}({', '.join(strings.get(value, value) for value in values)})")
    return calls


def run_with_hooks(directory, sources, settings, *flags, status=0):
    """Compiles {file name: text} with hooks, runs the program and returns its result."""
    paths = [write_file(directory / name, text) for name, text in sources.items()]
    compiler = "instr-c++" if any(path.suffix == ".cpp" for path in paths) else "instr-cc"
    config_option = f"--instr-config={write_file(directory / 'config.json', settings)}"
    run_command(
        BIN / compiler,
        "--instr-hooks",
        "--instr-strict",
        config_option,
        *paths,
        *flags,
        cwd=directory,
    )
    return run_command(directory / "a.out", status=status)
