"""The labs share what Python compiles, and a program cannot tell."""

import uuid

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.xdist_group("lab-killarney")]

COUNT_COMPILING = """
import sys
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args))
import mine
print(len(compiled), mine.value(), mine.value.__code__.co_filename)
"""


def test_a_text_is_compiled_once_wherever_it_is_and_again_when_it_changes(lab_of):
    lab, unique = lab_of("killarney"), uuid.uuid4().hex

    def imported(folder, value, options=""):
        lab.write(f"{folder}/mine.py", f"# {unique}\ndef value(): return {value} + __debug__\n")
        return lab.run(f"python3 {options} -", input=COUNT_COMPILING, cwd=folder).stdout.split()

    a, b, c, d = (f"/tmp/{unique}-{name}" for name in "abcd")
    assert imported(a, 10) == ["1", "11", f"{a}/mine.py"]
    assert imported(b, 10) == ["0", "11", f"{b}/mine.py"]
    assert imported(c, 20) == ["1", "21", f"{c}/mine.py"]
    assert imported(d, 10, "-O") == ["1", "10", f"{d}/mine.py"]
