# SPDX-License-Identifier: GPL-2.0
"""The manual's commands, taken from its pages as a reader would type them."""

import re
import tempfile
import textwrap
from pathlib import Path

from .case import TOP, run

# Indented lines after a paragraph that ends in "::", or after a code-block and its options.
_RST_BLOCK = re.compile(r"^( *)(?:\.\. code-block::.*(?:\n +:.*)*|(?!\.\. )(?:\S.*)?::)\n\n"
                        r"((?:\1 .*\n|\n)+)", re.MULTILINE)
_MARKDOWN_BLOCK = re.compile(r"\n\n()((?:    .*\n)+)")


class Page:
    """A page, by its path from the top of the source."""

    def __init__(self, path):
        self.path = TOP / path
        self.text = self.path.read_text()

    def blocks(self):
        """Returns each literal block, without its indentation."""
        pattern = _MARKDOWN_BLOCK if self.path.suffix == ".md" else _RST_BLOCK
        return [textwrap.dedent(body).rstrip() + "\n" for _, body in pattern.findall(self.text)]

    def commands(self):
        """Returns the commands of all blocks. Where a block has prompts, the rest is output.

        A command goes on after a line that ends in a backslash or a pipe.
        """
        found = []
        for block in self.blocks():
            prompt = r"\$ " if block.startswith("$ ") else ""
            found += re.findall(rf"(?m)^{prompt}((?:.*[\\|]\n)*.+)", block)
        return found

    def block(self, part):
        """Returns the one block that contains this text."""
        return self._only(self.blocks(), part)

    def command(self, part):
        """Returns the one command that contains this text."""
        return self._only(self.commands(), part)

    def _only(self, texts, part):
        found = [text for text in texts if part in text]
        if len(found) != 1:
            raise AssertionError(f"{self.path} has {part!r} in {len(found)} places: {found}")
        return found[0]


class Terminal:
    """Types a page's commands as root, in an empty directory.

    The test fails if it leaves out a command that contains the given text.
    """

    def __init__(self, case, path, containing=""):
        self.page = Page(path)
        self.directory = Path(case.enterContext(tempfile.TemporaryDirectory()))
        self._untyped = {command for command in self.page.commands() if containing in command}
        case.addCleanup(lambda: case.assertEqual(self._untyped, set(), "not typed"))

    def write_game(self, script):
        """Makes ./game, the program that the manual's examples measure."""
        game = self.directory / "game"
        game.write_text(f"#!/bin/bash -e\n{script}\n")
        game.chmod(0o755)
        return game

    def type(self, part, **options):
        """Runs the one command that contains this text."""
        command = self.page.command(part)
        self._untyped.discard(command)
        # Given a pipe, perf record would write its data there.
        script = f'sudo() {{ "$@"; }}; exec </dev/null >stdout\n{command}'
        result = run("bash", "-eo", "pipefail", "-c", script, cwd=self.directory, **options)
        result.stdout = (self.directory / "stdout").read_text()
        return result


def perf_rows(output):
    """Returns the event and the count of each GPU's row in perf stat's usual output, in order."""
    return [(event, int(count)) for count, event in
            re.findall(r"(\d+) (?:ns|bytes) +(gpu_\w+/[\w-]+)/", output)]
