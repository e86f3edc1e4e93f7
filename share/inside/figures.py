"""With no screen, show() of matplotlib and of Pillow saves out/figure-N.png, which is exported."""

import functools
import itertools
import os
import sys
import weakref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import FrameType
    from typing import IO, Any, Callable

DIRECTORY = "/workspace/out"


def create_file() -> "IO[bytes]":
    os.makedirs(DIRECTORY, exist_ok=True)
    for number in itertools.count(1):
        try:
            return open(f"{DIRECTORY}/figure-{number}.png", "xb")
        except FileExistsError:
            continue
    raise AssertionError


def replaces(owner: object, name: str) -> "Callable[[Callable[..., Any]], None]":
    return lambda function: setattr(owner, name, functools.wraps(getattr(owner, name))(function))


def is_about_to_draw(caller: "FrameType | None") -> bool:
    """Whether a library asks for the current figure, and not the program itself or savefig."""
    while caller and caller.f_code.co_name in ("gca", "savefig"):
        caller = caller.f_back
    path = caller.f_code.co_filename if caller else ""
    return "-packages/" in path or "/." in path


def patch_pyplot(pyplot: "Any") -> None:
    shown: "weakref.WeakSet[Any]" = weakref.WeakSet()
    dismissed: "weakref.WeakSet[Any]" = weakref.WeakSet()
    current_figure = pyplot.gcf

    def save(figure: "Any") -> None:
        if figure not in shown or figure.stale:
            with create_file() as file:
                figure.savefig(file, format="png", bbox_inches="tight")
        shown.add(figure)
        figure.stale = False

    @replaces(pyplot.Figure, "show")
    def show_one(figure: "Any", warn: bool = True) -> None:
        save(figure)

    @replaces(pyplot, "show")
    def show_all(block: "bool | None" = None, **options: object) -> None:
        if sys._getframe(1).f_globals is vars(pyplot):  # pause(), in each frame of an animation
            return
        for _, manager in sorted(pyplot._pylab_helpers.Gcf.figs.items()):
            save(manager.canvas.figure)
            if block is not False:
                dismissed.add(manager.canvas.figure)

    # On a screen, what is drawn after show() is a new figure. Without one, the old figure can
    # still be saved and examined. Programs count on each, so it is closed only when drawing begins.
    @replaces(pyplot, "gcf")
    def gcf() -> "Any":
        while current_figure() in dismissed and is_about_to_draw(sys._getframe(1)):
            pyplot.close(current_figure())
        return current_figure()


def patch_pillow(module: "Any") -> None:
    @replaces(module.Image, "show")
    def show(image: "Any", title: "str | None" = None) -> None:
        fits_png = image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
        with create_file() as file:
            (image if fits_png else image.convert("RGB")).save(file, "PNG")


def find_spec(name: str, path: "Any" = None, target: object = None) -> "ModuleSpec | None":
    """The spec that the other finders give, made to patch its module once that has run."""
    finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
    others = (each for each in finders if getattr(each, "__module__", "") != __name__)
    spec: "Any" = next(filter(None, (each.find_spec(name, path) for each in others)), None)
    if spec is None:
        return None
    execute = spec.loader.exec_module

    def execute_and_patch(module: "Any") -> None:
        execute(module)
        if module.__name__ == name:
            (patch_pillow if name == "PIL.Image" else patch_pyplot)(module)

    spec.loader.exec_module = execute_and_patch
    found: "ModuleSpec" = spec
    return found
