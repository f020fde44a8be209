"""The commands that the README and the tutorial show do what the pages say."""

import re
import shlex

from harness import BIN, ROOT, query_rows, run_command

# These appear only if a thread waited for a core or for the tracer.
TIMING_DEPENDENT_WORDS = {"waiting", "core", "tracer"}


def extract_words(output):
    """Returns the lowercase words of `output`, which do not depend on timing."""
    return set(re.findall(r"(?<!\S)[a-z_]{4,}(?!\S)", output)) - TIMING_DEPENDENT_WORDS


def run_page(page, directory):
    """Runs each command of `page`, and checks its output for the words in the page's transcript."""
    (directory / "docs").symlink_to(ROOT / "docs")
    env, outputs = {"COLUMNS": 100}, {}
    for block in re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.S):
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
            line, transcript = step.split("\n", 1)
            program, *arguments = shlex.split(line)
            if program == "export":
                env.update(word.split("=") for word in arguments)
                continue
            result = run_command(BIN / program, *arguments, cwd=directory, env=env)
            assert extract_words(transcript) <= extract_words(result.stdout + result.stderr), line
            outputs[arguments[0]] = result
    return outputs


def test_the_readme(tmp_path):
    assert run_page("README.md", tmp_path)["run"].stderr in (ROOT / "README.md").read_text()
    assert "make_word" in (tmp_path / "words.html").read_text()


def test_the_tutorial(tmp_path):
    outputs = run_page("docs/tutorial.md", tmp_path)
    assert "blocked in usleep under flush_journal" in outputs["explain"].stdout
    slow = query_rows(tmp_path / "server.db", "slow", "handle_request", "--limit", 0, "--run", 1)
    assert len(slow) == 20000 and slow[19]["duration_ns"] >= 10**8 > slow[200]["duration_ns"]


def test_every_link_target_exists():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, (page, path, anchor)
