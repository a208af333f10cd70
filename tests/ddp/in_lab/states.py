"""Values that people put in a checkpoint, and ways to nest and compare them."""

import argparse
import datetime
import os
import random
import uuid
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath
from types import SimpleNamespace

import numpy as np
import torch

Pair = namedtuple("Pair", "low high")
NUMPY_TYPES = "? i1 i2 i4 i8 u1 u8 f2 f4 f8 c8 c16 U3 S2 M8[s] m8[D]"


@dataclass
class Settings:
    rate: float = 0.1


def ordinary():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.AdamW(model.parameters(), lr=np.logspace(-4, -2, 3)[1])
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: np.cos(step / 10)),
        torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5]),
        torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer),
    ]
    model(torch.eye(2)).sum().backward()
    optimizer.step()
    schedules[0].step()
    noted = torch.ones(2).to(torch.float8_e4m3fn)
    noted.scale = np.float32(2)
    arrays = [np.arange(6).astype(code) for code in NUMPY_TYPES.split()]
    values = [
        *(part.state_dict() for part in (model, optimizer, *schedules)),
        *(None, True, -1, 2**64, -(7**2000), 0.1, float("inf"), float("nan"), 1 + 2j),
        *("", "l'été \udc80", b"", b"\x00\xff", bytearray(b"ab"), range(1, 9, 2), slice(1, None)),
        *({1, "a"}, frozenset({2}), (), Counter("hello"), OrderedDict(b=1, a=2)),
        *(deque([0.5, np.float32(1)], maxlen=5), deque(), {np.int64(3): 1, (1, 2): 2}),
        *(defaultdict(kind, a=kind()) for kind in (list, int, float, dict, set, Counter, deque)),
        *(argparse.Namespace(rate=0.1, out=Path("runs")), SimpleNamespace(seed=1)),
        *(
            Path("/data/set"),
            PurePosixPath("a/b"),
            uuid.UUID(int=5),
            Decimal("0.1"),
            Fraction(1, 3),
        ),
        *(datetime.datetime(2025, 1, 2, 3, tzinfo=datetime.UTC), datetime.date(2025, 1, 2)),
        *(datetime.time(3, 4), datetime.timedelta(hours=1.5)),
        *arrays,
        *(array[1] for array in arrays),
        *(np.mean([1.0, 2.0]), np.array(1.5), np.empty((0, 3)), np.arange(6.0).reshape(2, 3).T),
        *(np.arange(9)[::2], np.dtype("float32"), np.float32, np.bool_),
        *(np.random.RandomState(1).get_state(), np.random.default_rng(1).bit_generator.state),
        *(random.Random(1).getstate(), torch.Generator().get_state()),
        *(torch.__version__, torch.bfloat16, torch.device("cuda", 1), torch.Size([2, 3])),
        *(torch.nn.Parameter(torch.ones(2)), torch.eye(2).to_sparse(), torch.tensor(1j), noted),
        *(torch.ones(2, dtype=dtype) for dtype in (torch.bfloat16, torch.bool, torch.uint16)),
    ]
    return dict(enumerate(values))


def unloadable():
    noted = torch.ones(1)
    noted.settings = Settings()
    return [
        *(Settings(), Settings, Pair(1, 2), lambda: 0, os.getcwd, (each for each in ()), noted),
        *(torch.nn.Linear(1, 1), torch.optim.SGD([torch.ones(1)]), np.random.default_rng(0)),
        *(defaultdict(lambda: 0), defaultdict(Settings), {Pair(1, 2): 3}, {Pair(1, 2)}),
        *(np.array([{}, None]), np.zeros(2, "i4,f4"), np.ma.array([1]), np.ndarray, np.dtype),
    ]


class Call:
    """Unpickling this calls `function`, and gives the result `state`."""

    def __init__(self, function, *arguments, state=None):
        self.recipe = function, arguments, state

    def __reduce__(self):
        return self.recipe


def hostile():
    """The first few would make a folder. The rest would forge pointers."""
    trespass = Call(os.mkdir, "trespass")
    rebuild = torch._tensor._rebuild_from_type_v2
    forged_layout = (3, "|", None, ("x",), {"x": (np.dtype("f8"), 4096)}, 8, 1, 16)
    return [
        trespass,
        Call(eval, "__import__('os').mkdir('trespass')"),
        Call(rebuild, os.mkdir, torch.Tensor, ("trespass",), {}),
        np.array([trespass]),
        defaultdict(os.getcwd),
        Call(getattr, Path("trespass"), "mkdir"),
        Call(np.ndarray, (1,), "O", bytes(8)),
        Call(np.dtype, "O8"),
        Call(np.dtype, "f8", False, True, state=forged_layout),
    ]


# Each way to hold a value, and the name that an error gives to its place.
HOLDERS = [
    (lambda value, other: [other, value], "[1]"),
    (lambda value, other: (value, other), "[0]"),
    (lambda value, other: {"a": other, 7: value}, "[7]"),
    (lambda value, other: OrderedDict(z=value, a=other), "['z']"),
    (lambda value, other: defaultdict(list, k=value, j=other), "['k']"),
    (lambda value, other: deque([other, value], maxlen=3), "[1]"),
    (lambda value, other: argparse.Namespace(x=value, y=other), ".x"),
    (lambda value, other: SimpleNamespace(x=other, y=value), ".y"),
]


def nested(dice, leaves, depth):
    if depth and dice.random() < 0.8:
        hold, _ = dice.choice(HOLDERS)
        return hold(nested(dice, leaves, depth - 1), nested(dice, leaves, depth - 1))
    if dice.random() < 0.7:
        return dice.choice(leaves)
    shape = [dice.randrange(4) for _ in range(dice.randrange(4))]
    numbers = np.random.default_rng(dice.getrandbits(32)).integers(100, size=shape)
    array = np.asarray(numbers).astype(dice.choice(NUMPY_TYPES.split()))
    return dice.choice([array.T, torch.tensor(numbers), dice.getrandbits(dice.randrange(1, 3000))])


def bury(dice, value, leaves):
    name = ""
    for hold, step in dice.choices(HOLDERS, k=dice.randrange(4)):
        value, name = hold(value, dice.choice(leaves)), step + name
    return value, name


def assert_same(found, wanted, name="state"):
    """Equal, in the same order, and of the same types all the way down."""
    assert type(found) is type(wanted), name
    for attribute in ("dtype", "shape", "maxlen", "default_factory", "requires_grad", "layout"):
        if not isinstance(wanted, type):
            assert getattr(found, attribute, None) == getattr(wanted, attribute, None), name
    if isinstance(wanted, (argparse.Namespace, SimpleNamespace)):
        assert_same(vars(found), vars(wanted), name)
    elif isinstance(wanted, dict):
        assert_same(list(found), list(wanted), name)
        for key in wanted:
            assert_same(found[key], wanted[key], f"{name}[{key!r}]")
    elif isinstance(wanted, (list, tuple, deque)):
        for index, pair in enumerate(zip(found, wanted, strict=True)):
            assert_same(*pair, f"{name}[{index}]")
    elif torch.is_tensor(wanted):
        assert found.to_dense().tolist() == wanted.to_dense().tolist(), name
        assert_same(vars(found), vars(wanted), name)
    elif isinstance(wanted, np.ndarray):
        assert np.array_equal(found, wanted), name
    else:
        assert found == wanted or (found != found and wanted != wanted), name
