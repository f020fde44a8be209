"""Fetches Debian source packages from the archives that apt is configured with."""

import subprocess
import tempfile
from pathlib import Path

from commands import CACHE, run_command


def get_source_directory(package: str) -> Path:
    return CACHE / "sources" / package


def configure_apt(directory: Path) -> list[str]:
    """Returns an apt-get command for source packages, with package lists in `directory`."""
    (directory / "lists/partial").mkdir(parents=True)
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Origin: Debian"]
    archives = sorted(set(run_command(targets, directory).splitlines()))
    (directory / "sources.list").write_text("".join(f"deb-src {line} main\n" for line in archives))
    settings = {
        "Dir::Etc::SourceList": directory / "sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": directory / "lists",
        "Dir::Cache": directory,
    }
    command = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    run_command([*command, "update"], directory)
    return command


def fetch_source(package: str) -> Path:
    """Returns the cached, patched source tree of `package`. Callers must not modify it."""
    destination = get_source_directory(package)
    if not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=destination.parent) as temporary:
            command = [*configure_apt(Path(temporary)), "source", package]
            subprocess.run(command, cwd=temporary, check=True, stdout=subprocess.DEVNULL)
            (packaging,) = Path(temporary).glob("*/debian")
            packaging.parent.rename(destination)
    return destination
