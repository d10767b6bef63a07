"""The reference page leaves out nothing that is public."""

import re
from pathlib import Path

import pytest

import causalgp as cg
from causalgp.cli import app
from causalgp.cli.study import study

DOCS = Path(__file__).parent.parent / "docs"
PAGE = (DOCS / "reference.md").read_text(encoding="utf-8")


def listed(heading):
    """The names in the first column of a section's table."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (.*?) \|", section, re.M))))


def test_every_public_name_is_listed():
    assert listed("Names") == set(cg.__all__)


@pytest.mark.parametrize("name", ["Discovery", "GroupDiscovery", "Study", "StudyFolder", "CausalGraph"])
def test_every_member_is_listed(name):
    kind = getattr(cg, name)
    members = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}
    assert {member for member in members if not member.startswith("_")} - listed(name) == set()


def test_every_command_is_listed():
    commands = [*app, *(f"study {name}" for name in study)]
    assert [name for name in commands if "-" not in name and f"`causalgp {name} " not in PAGE] == []


def test_links_lead_to_headings():
    for page, anchor in re.findall(r"\]\(([\w.-]*)#([\w-]+)\)", PAGE):
        headings = re.findall(
            r"^#+ (.*)", (DOCS / (page or "reference.md")).read_text(encoding="utf-8"), re.M
        )
        assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], page
