"""A test that works in a folder of its own, whose name is awkward."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PRIMFUSE = os.environ.get("PRIMFUSE", "primfuse")
LIBRARIES = ("-lm", "-lpthread", "-ldl")


class UserTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="größe 1 ")))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def call(self, *command, status=0, env=None, **settings):
        """A status of None accepts any."""
        settings = {"cwd": self.folder, "env": os.environ | (env or {}), "timeout": 600} | settings
        done = subprocess.run(command, capture_output=True, text=True, **settings)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}{done.stderr}")
        return done

    def primfuse(self, *arguments, **settings):
        return self.call(PRIMFUSE, *arguments, **settings)

    def follow_page(self, page, env):
        """Does what a page of the docs shows, and returns the number of commands.

        A block whose first line is a comment with a file's name is that file. Each command of a console
        block is run, and must print the lines after it. A line `...` stands for any that are left out.
        """
        commands = 0
        for language, text in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M):
            if named := re.match(r"(?:#|//) (\w+\.\w+)\n", text):
                self.write(named[1], text.removeprefix(named[0]))
            steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M) if language == "console" else []
            for command, shown in steps:
                if "| dot" in command and not shutil.which("dot"):
                    continue
                output = self.call("bash", "-o", "pipefail", "-c", command, env=env).stdout
                for part in re.split(r"^ *\.\.\.\n", shown, flags=re.M):
                    self.assertIn(part, output)
                    output = output[output.index(part) + len(part) :]
                commands += 1
        return commands
