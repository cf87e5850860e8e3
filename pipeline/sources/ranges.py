"""Warnings about the range: its two ends may not be what was meant."""

from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from pipeline.request import Request
from pipeline.sources import git
from pipeline.sources.tree import Tree
from stages.model.manifest import Manifest


def of_ends(request: Request, trees: list[Tree], manifests: tuple[Manifest, ...]) -> Iterator[str]:
    """That old and new are the same or swapped. Such a run proves nothing about the upgrade."""
    if len(trees) < 2:
        return
    (old, new), repository = manifests, trees[0].repository
    if old.commit and old.commit == new.commit:
        question = (
            f"Is HEAD still on {request.base}?" if request.base else "Is a branch out of date?"
        )
        yield f"old and new are the same commit, {old.label}. {question}"
    elif trees[0].listing.origin == trees[1].listing.origin and not new.commit:
        yield f"old and new are both {trees[0].listing.origin}."
    elif repository and old.commit and (new.commit or trees[1].root):
        end = new.commit or git.try_resolve(repository, "HEAD")
        if end and end != old.commit and git.is_ancestor(repository, end, old.commit):
            yield f"new ({new.label}) comes before old ({old.label}). Are --old and --new swapped?"
    elif _is_earlier(new.version, old.version):
        yield f"new ({new.version}) comes before old ({old.version}). Are --old and --new swapped?"
    elif old.version and (old.version, old.modules) == (new.version, new.modules):
        yield f"old and new are the same release, {old.version}."


def of_names(tree: Tree, *revisions: str | None) -> Iterator[str]:
    """A name that is both a tag and a branch, of which git takes the tag."""
    for name in filter(None, revisions) if tree.repository else ():
        assert tree.repository
        stem = name.partition("~")[0].partition("^")[0]
        kinds = {git.try_resolve(tree.repository, f"refs/{k}/{stem}") for k in ("tags", "heads")}
        if len(kinds) == 2 and None not in kinds:
            yield (
                f"{stem} is both a tag and a branch in {tree.repository.path}, and the tag is "
                f"read. Write tags/{stem} or heads/{stem}."
            )


def of_uncommitted(request: Request, tree: Tree, manifest: Manifest) -> Iterator[str]:
    """`--base` reads HEAD, so edits on disk are left out."""
    if not (request.base and request.new in (None, "HEAD") and tree.repository):
        return
    folders = {entry.path.rpartition("/")[0] for entry in manifest.modules.values()}
    edited = [
        path
        for path in git.uncommitted(tree.repository)
        if path.endswith((".py", ".pyi")) and path.rpartition("/")[0] in folders
    ]
    if edited:
        more = f" and {len(edited) - 3} more" if edited[3:] else ""
        yield (
            f"--base reads HEAD, and not the uncommitted edits of {', '.join(edited[:3])}{more}. "
            "Commit them, or give --old without --new to read the working tree."
        )


def _is_earlier(one: str | None, other: str | None) -> bool:
    try:
        return bool(one and other and Version(one) < Version(other))
    except InvalidVersion:
        return False
