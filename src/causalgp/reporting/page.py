"""`report`: a result as one HTML file that works offline."""

import os
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from causalgp.discovery.group.result import GroupDiscovery
from causalgp.discovery.result import Discovery
from causalgp.errors import InputError
from causalgp.files import atomic
from causalgp.reporting import discovery_page, group_page
from causalgp.reporting.markup import tag
from causalgp.reporting.web import document
lazy from causalgp.decision.study import Study
lazy from causalgp.reporting import study_page


def report(
    result: Discovery | GroupDiscovery | Study,
    path: str | os.PathLike[str] = "report.html",
    *,
    title: str | None = None,
) -> Path:
    """Write the report on a discovery or a study, and return its path."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so {os.fspath(path)!r} must end in .html.")
    kind: Any
    if isinstance(result, GroupDiscovery):
        kind = group_page
    elif isinstance(result, Discovery):
        kind = discovery_page
    elif isinstance(result, Study):
        kind, title = study_page, title or study_page.title(result)
    else:
        raise InputError(f"A report needs the result of discover, or a Study, not a {type(result).__name__}.")
    page = _page(title or "What causes what", kind.opening(result), kind.sections(result))
    return write(path, lambda scratch: scratch.write_text(page, "utf-8"))


def write(path: str | os.PathLike[str], writer: Callable[[Path], object]) -> Path:
    try:
        with atomic(path) as scratch:
            writer(scratch)
    except OSError as error:
        raise InputError(f"Can't write {os.fspath(path)}: {error.strerror}. Choose another place.") from error
    return Path(path)


def _page(title: str, opening: list[Element], sections: Iterable[Element]) -> str:
    parts, links = list(sections), []
    for part in parts:
        heading = part.findtext("h2", "")
        part.set("id", heading.lower().replace(" ", "-"))
        links.append(tag("a", heading, href=f"#{part.get('id')}"))
    header = tag("header", tag("h1", title), *opening, tag("nav", *links))
    return document(
        title, tag("main", header, *parts, tag("footer", f"Made with causalgp {version('causalgp')}."))
    )
