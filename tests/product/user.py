"""A test that works in a folder of its own, whose name is awkward."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
PRIMFUSE = os.environ["PRIMFUSE"]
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
