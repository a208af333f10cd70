"""Write a user's command into a script, so that the program receives exactly those words."""

import re
import shlex
from collections.abc import Sequence

_BARE = re.compile(r"[A-Za-z0-9_@%+=:./-]+")
_IN_SINGLE_QUOTES = re.compile(r"(?!~)[^$`\\']*")
_ESCAPES = {"\\": r"\\", "'": r"\'", "\n": r"\n", "\t": r"\t", "\r": r"\r"}
VARIABLE = re.compile(r"(\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\})", re.ASCII)
_KEYWORDS = re.compile(
    "case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while"
)


def for_bash(words: Sequence[str]) -> str:
    return " ".join(map(_quote, words))


def for_comment(words: Sequence[str]) -> str:
    """As a person would type them, on one line."""
    return " ".join(shlex.quote(word) if word.isprintable() else _quote(word) for word in words)


def path_for_bash(path: str) -> str:
    """A path on the cluster. Only a leading ~ and plain variables are left for the job's shell."""
    path = re.sub("^~(?=/)", "$HOME", path)
    pieces = VARIABLE.split(path)
    if len(pieces) == 1:
        return _quote(path)
    if all(not text or _BARE.fullmatch(text) for text in pieces[::2]):
        return f'"{path}"'
    return "".join(f'"{text}"' if i % 2 else _quote(text) for i, text in enumerate(pieces) if text)


def for_torchrun(words: Sequence[str], more_follow: bool = False) -> str:
    """torchrun's last arguments. It takes a Python file, or with --no-python any program."""
    is_script = words[0] == "python" and len(words) > 1 and re.fullmatch(r"\w.*\.py", words[1])
    options = [] if is_script else ["--no-python"]
    program, *arguments = words[1:] if is_script else words
    # Without --, torchrun takes the program's --n or --log for an abbreviation of its own options.
    if more_follow or any(argument.startswith("-") for argument in arguments):
        options.append("--")
    # torchrun expands $$ and $local_rank in arguments.
    arguments = [
        word.replace("$", "$$") if re.search(r"\$(\$|\{?local_rank)", word) else word
        for word in arguments
    ]
    return for_bash([*options, program, *arguments])


def _quote(word: str) -> str:
    """Always one line: sbatch would obey a line of the word that starts with #PBS."""
    if _BARE.fullmatch(word) and not _KEYWORDS.fullmatch(word):
        return word
    escaped = "".join(map(_escape, word))
    return f"'{word}'" if escaped == word and _IN_SINGLE_QUOTES.fullmatch(word) else f"$'{escaped}'"


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if " " <= character <= "~" or character.isalnum():
        return character
    return "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8", "surrogateescape"))
