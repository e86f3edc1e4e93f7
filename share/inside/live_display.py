"""Saves the images, HTML and open figures of a live Python step as new files in out/."""

import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DIRECTORY = "/workspace/out"
IMAGE_METHODS = {"_repr_png_": "png", "_repr_jpeg_": "jpg", "_repr_svg_": "svg"}
SAVED_MARK = "_sbx_is_saved"


def write_new(stem: str, extension: str, content: "str | bytes") -> None:
    os.makedirs(DIRECTORY, exist_ok=True)
    number = 1
    while os.path.lexists(path := f"{DIRECTORY}/{stem}-{number}.{extension}"):
        number += 1
    with open(path, "xb") as file:
        file.write(content.encode("utf-8", "replace") if isinstance(content, str) else content)


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def watch_savefig(module: "Any") -> None:
    """Marks a figure that the step, or show() of figures.py, has saved."""
    import functools

    original = module.Figure.savefig

    @functools.wraps(original)
    def savefig(figure: "Any", *arguments: object, **options: object) -> object:
        result = original(figure, *arguments, **options)
        setattr(figure, SAVED_MARK, True)
        figure.stale = False
        return result

    module.Figure.savefig = savefig


def is_saved(figure: "Any") -> bool:
    return getattr(figure, SAVED_MARK, False) and not figure.stale


def save_figure(figure: "Any") -> None:
    content = io.BytesIO()
    figure.savefig(content, format="png", bbox_inches="tight")
    write_new("figure", "png", content.getvalue())


def open_figures() -> "list[Any]":
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    managers = sorted(helpers.Gcf.figs.items()) if helpers else []
    return [manager.canvas.figure for _, manager in managers]


def close_figures(is_wanted: bool) -> None:
    """At the end of a step. With `is_wanted`, it first saves those that have not been."""
    figures = open_figures()
    try:
        for figure in figures:
            if is_wanted and len(figure.get_children()) > 1 and not is_saved(figure):
                save_figure(figure)
    finally:
        if figures:
            sys.modules["matplotlib._pylab_helpers"].Gcf.destroy_all()


def call_repr(value: object, method: str) -> "str | bytes | None":
    """Asks the type, since a mock or a proxy claims to have every attribute."""
    result = getattr(value, method)() if hasattr(type(value), method) else None
    if isinstance(result, tuple) and result:  # with metadata
        result = result[0]
    return result if isinstance(result, (str, bytes)) else None


def save_image(value: "Any") -> bool:
    if is_instance(value, "matplotlib.figure", "Figure"):
        if not (is_saved(value) and value in open_figures()):
            save_figure(value)
        return True
    if is_instance(value, "PIL.Image", "Image"):
        content = io.BytesIO()
        fits_png = value.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
        (value if fits_png else value.convert("RGB")).save(content, "PNG")
        write_new("figure", "png", content.getvalue())
        return True
    for method, extension in IMAGE_METHODS.items():
        image = call_repr(value, method)
        if isinstance(image, str) and extension != "svg":
            import binascii

            image = binascii.a2b_base64(image)
        if image:
            write_new("figure", extension, image)
            return True
    return False


def display(value: object) -> None:
    if save_image(value):
        return
    html = call_repr(value, "_repr_html_")
    if html:
        write_new("display", "html", html)
    print(value if isinstance(value, str) else repr(value))


def save_last_value(value: object, text: str) -> None:
    """Nobody asked for this file. So HTML is saved only where the text, unlike a table's, says
    nothing, and never with a script, for which it would be quarantined."""
    try:
        if save_image(value) or not (text.startswith("<") and text.endswith(">")):
            return
        html = call_repr(value, "_repr_html_")
        if isinstance(html, str) and html and "<script" not in html.lower():
            write_new("display", "html", html)
    except Exception as error:
        print(f"The last value was not saved in out/: {error!r}", file=sys.stderr)
