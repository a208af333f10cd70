"""Times, sizes and dates as profiles write them. Slurm reads the first two the same way."""

import re

_DURATION = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,4}):([0-5][0-9]):00")
_SIZE = re.compile(r"([0-9]{1,9})([MGT])")
_DATE = re.compile(r"[0-9]{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01]))?)?|undated")
_MEBIBYTES = {"M": 1, "G": 1024, "T": 1024**2}


class Minutes(int):
    """A time limit. It computes as minutes and prints as Slurm's `[D-]HH:MM:SS`."""

    @classmethod
    def parse(cls, text: str) -> "Minutes":
        match = _DURATION.fullmatch(text)
        if match:
            days, hours, minutes = (int(part or 0) for part in match.groups())
            if total := (days * 24 + hours) * 60 + minutes:
                return cls(total)
        raise ValueError('Write whole minutes above zero, as "03:00:00" or "7-00:00:00".')

    def __str__(self) -> str:
        days, minutes = divmod(self, 24 * 60)
        clock = f"{minutes // 60:02}:{minutes % 60:02}:00"
        return f"{days}-{clock}" if days else clock

    @property
    def in_words(self) -> str:
        """The limit in the largest unit that divides it: `3 hours`, `1 day`."""
        for size, unit in ((24 * 60, "day"), (60, "hour"), (1, "minute")):  # noqa: B007
            if self % size == 0:
                break
        return f"{self // size} {unit}{'' if self == size else 's'}"


# A year is what Slurm plans with when there is no limit.
NO_TIME_LIMIT = Minutes(365 * 24 * 60)


class TimeLimit(Minutes):
    """A partition's longest job. A year or more is no limit: earlier drafts wrote it so."""

    @classmethod
    def parse(cls, text: str) -> "TimeLimit":
        return cls(NO_TIME_LIMIT if text.lower() == "unlimited" else Minutes.parse(text))

    @property
    def is_unlimited(self) -> bool:
        return self >= NO_TIME_LIMIT

    def __str__(self) -> str:
        return "UNLIMITED" if self.is_unlimited else super().__str__()

    @property
    def in_words(self) -> str:
        return "any length" if self.is_unlimited else super().in_words


class Mebibytes(int):
    """An amount of memory. It computes as MiB and prints as Slurm's `120G` or `256M`."""

    @classmethod
    def parse(cls, text: str) -> "Mebibytes":
        match = _SIZE.fullmatch(text)
        if not match or not int(match[1]):
            raise ValueError('Write a whole number above zero and M, G or T, as "512G".')
        return cls(int(match[1]) * _MEBIBYTES[match[2]])

    def __str__(self) -> str:
        return f"{self // 1024}G" if self % 1024 == 0 else f"{int(self)}M"

    @property
    def rounded(self) -> "Mebibytes":
        """Down to whole gibibytes, as people write a request."""
        return Mebibytes(self - self % 1024 or self)


class SourceDate(str):
    """A day, a month or a year. Many sources give no day, and we invent none."""

    @classmethod
    def parse(cls, text: str) -> "SourceDate":
        if not _DATE.fullmatch(text):
            raise ValueError('Write 2026-05-31, "2026-05", "2026" or "undated".')
        return cls(text)
