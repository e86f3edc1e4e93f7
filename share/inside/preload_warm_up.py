"""Uses pandas and matplotlib once if they are loaded, since each puts off imports and caches
until then. It leaves no object and no setting behind. lib/sandbox/jail/preload/start.c calls it.
"""

import io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# From 3.11 on, Python rewrites a function's bytecode after some calls, which would copy its page.
PANDAS_ROUNDS = 10


def use_pandas(pandas: "Any") -> None:
    for _ in range(PANDAS_ROUNDS):
        table = pandas.DataFrame({"key": ["a", "b", "a"], "value": range(3)})
        repr(table.groupby("key")["value"].sum())
        repr(pandas.read_csv(io.StringIO(table.to_csv())))


def use_matplotlib(pyplot: "Any") -> None:
    """Past pyplot's own list of figures, and its choice of a back end."""
    figure = pyplot.Figure()
    axes = figure.add_subplot(111, title="Title")
    axes.plot([0, 1], [0, 1])
    try:
        figure.savefig(io.BytesIO(), format="png")
    finally:
        sys.modules["matplotlib.font_manager"]._get_font.cache_clear()  # its files are open


def warm_up() -> None:
    for name, use in (("pandas", use_pandas), ("matplotlib.pyplot", use_matplotlib)):
        try:
            if name in sys.modules:
                use(sys.modules[name])
        except Exception:  # a program that does the same will hear of it
            pass
