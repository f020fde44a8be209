"""The programs that are measured."""

from dataclasses import dataclass, replace
from pathlib import Path

from debian_sources import fetch_source, get_source_directory

SOURCE_DIRECTORY = Path(__file__).resolve().parent / "workloads"
DUKTAPE = Path("/usr/share/duktape")
EXPAT = get_source_directory("expat") / "expat/lib"
SIZE_DIVISORS = {"small": 10, "medium": 3, "large": 1}


@dataclass(frozen=True)
class Workload:
    sources: tuple[Path, ...]
    large: int  # its size argument; SIZE_DIVISORS gives the other sizes
    flags: tuple[str, ...] = ()
    leading_arguments: tuple[str, ...] = ()
    more_arguments: tuple[str, ...] = ()
    package: str | None = None  # a Debian source package
    package_sources: tuple[str, ...] = ()  # glob patterns in that package

    def list_sources(self) -> list[Path]:
        """Returns all source files, and fetches `package` if it is not cached."""
        sources = list(self.sources)
        if self.package:
            tree = fetch_source(self.package)
            for pattern in self.package_sources:
                sources += sorted(tree.glob(pattern))
        return sources

    def get_arguments(self, size: str) -> list[str]:
        count = self.large // SIZE_DIVISORS[size]
        return [*self.leading_arguments, str(count), *self.more_arguments]

    def replace_main_source(self, source: str, large: str) -> "Workload":
        return replace(self, sources=(Path(source).resolve(), *self.sources[1:]), large=int(large))


# The sources of Lua and Expat include a generated header, which their -dev packages provide.
# Nothing is tuned on regex, lua and expat, so they show how an unknown program does.
WORKLOADS = {
    "duktape": Workload(
        (SOURCE_DIRECTORY / "interpreter.c", DUKTAPE / "duktape.c"), 150, (f"-I{DUKTAPE}",)
    ),
    "json": Workload((SOURCE_DIRECTORY / "json.cpp",), 300),
    "regex": Workload((SOURCE_DIRECTORY / "regex.cpp",), 400),
    "lua": Workload(
        (),
        150,
        ("-DLUA_USE_POSIX",),
        leading_arguments=(str(SOURCE_DIRECTORY / "routes.lua"),),
        package="lua5.4",
        package_sources=("src/l[!u]*.c", "src/lu[!a]*.c", "src/lua.c"),  # all but luac.c
    ),
    "expat": Workload(
        (SOURCE_DIRECTORY / "xml.c",),
        200,
        (f"-I{EXPAT}",),
        package="expat",
        package_sources=tuple(f"expat/lib/xml{name}.c" for name in ("parse", "role", "tok")),
    ),
    "images": Workload((SOURCE_DIRECTORY / "images.c",), 100),
    "server": Workload((SOURCE_DIRECTORY / "server.c",), 600),
    "matrix": Workload((SOURCE_DIRECTORY / "matrix.c",), 150),
    "threads-1": Workload((SOURCE_DIRECTORY / "threads.c",), 24000, more_arguments=("1",)),
    "threads-2": Workload((SOURCE_DIRECTORY / "threads.c",), 24000, more_arguments=("2",)),
    "threads-16": Workload((SOURCE_DIRECTORY / "threads.c",), 24000, more_arguments=("16",)),
    # Runs for about 1 ms.
    "brief": Workload((SOURCE_DIRECTORY / "threads.c",), 50, more_arguments=("1",)),
}
# The single-threaded programs that make many short calls. The targets apply to them.
CALL_HEAVY_WORKLOADS = ("duktape", "json", "regex", "lua", "expat")
