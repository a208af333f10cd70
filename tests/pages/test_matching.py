import pytest

from hpcguide.pages.matching import match_output, shown


@pytest.mark.parametrize(
    ("expected", "printed", "values"),
    [
        ("a  b\n", "\n a b \n\n", {}),
        ("job [[job=1]]\n", "job 77\n", {"job": "77"}),
        ("took [[=0:07]] s\n", "took 12:00 s\n", {}),
        ("...\nlast\n", "last\n", {}),
        ("...\nb\n...\nb\nend\n", "a\nb\nb\nb\nend\n", {}),
        ("a ... z\n", "a z\n", {}),
        ("[[n=1]] is [[n=1]]\n", "5 is 5\n", {"n": "5"}),
        ("on [[nodes=kn[1-2]]]\n", "on kn[7-9]\n", {"nodes": "kn[7-9]"}),
    ],
)
def test_matching_output(expected, printed, values):
    assert match_output(expected, printed) == values


@pytest.mark.parametrize(
    ("expected", "printed"),
    [
        ("a\n", "a\nb\n"),
        ("b\n", "a\nb\n"),
        ("a\n", ""),
        ("1\n", "1000\n"),
        ("a.c\n", "abc\n"),
        ("job [[job=1]]\n", "job 7 8\n"),
        ("[[n=1]] is [[n=1]]\n", "5 is 6\n"),
        ("...\na\n...\nb\n...\n", "b\na\n"),
        ("saved [[step=1]]\nresumed [[step=1]]\n", "saved 5\nresumed 0\n"),
    ],
)
def test_differing_output(expected, printed):
    assert match_output(expected, printed) is None


def test_bash_tests_are_not_marks():
    source = "[[ $a == b ]] && cat [[job=12]].out"
    assert shown(source) == "[[ $a == b ]] && cat 12.out"
