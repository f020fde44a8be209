"""A headless Chromium page, with the methods of Playwright's Page and tests/browser/page.js."""

import json
import os
import shutil
import subprocess

from harness import BUILD, ROOT

MODULES = BUILD / "tests" / "browser" / "node_modules"


class Page:
    def __enter__(self):
        self.driver = subprocess.Popen(
            ["node", ROOT / "tests" / "browser" / "page.js", shutil.which("chromium")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "NODE_PATH": str(MODULES)},
            text=True,
        )
        return self

    def __exit__(self, *_):
        self.driver.communicate(timeout=120)

    def __getattr__(self, method):
        def call_method(*arguments):
            print(json.dumps([method, *arguments], default=str), file=self.driver.stdin, flush=True)
            response = json.loads(self.driver.stdout.readline())
            assert "error" not in response, response["error"]
            return response.get("result")

        return call_method
