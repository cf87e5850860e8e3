"""The sample project, and how each list in `surface.json` is read from knockon's output."""

import json
import re
import tomllib
from pathlib import Path

from tests.support.commands import knockon
from tests.support.repos import Repo

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_bytes())


class Project:
    """`project.toml` as two repositories. It has a finding of every rule and kind of site."""

    def __init__(self, folder, upstream="up", downstream="down"):
        text = (HERE / "project.toml").read_text("utf-8")
        text = re.sub(r"\bup\b", upstream, text).replace('"down/', f'"{downstream}/')
        trees = tomllib.loads(text)
        self.up, self.down = Repo(folder / "library"), Repo(folder / "plugin")
        self.old = self.up.commit(trees["old"], "Start")
        self.safe = self.up.commit({"README": "No code."}, "Describe it")
        self.new = self.up.commit(dict.fromkeys(trees["old"]) | trees["new"], "Change all (#7)")
        self.down.commit(trees["down"])
        self.flags = ["--upstream", self.up.path, "--old", self.old, "--new", self.new]
        self.flags += ["--downstream", self.down.path]


def flags_in(usage):
    """`-j`, `--jobs`, `--color` and `--color=auto`, from the options in a command's help."""
    found = []
    for names, choices in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)(?: \[(\S+)\])?", usage, re.M):
        found += names.split(", ")
        found += [f"{found[-1]}={choice}" for choice in choices.split("|") if choice]
    return found


def fields_in(schema):
    """`findings[].line: integer` and `result: 'pass'`, for each value that a JSON Schema allows."""

    def walk(node, path):
        if "$ref" in node:
            yield from walk(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        for option in node.get("anyOf", ()):
            yield from walk(option, path)
        for name, child in node.get("properties", {}).items():
            yield from walk(child, f"{path}.{name}".lstrip("."))
        for key, suffix in ("items", "[]"), ("additionalProperties", "{}"):
            if isinstance(node.get(key), dict):
                yield from walk(node[key], path + suffix)
        if "enum" in node:
            yield from (f"{path}: {value!r}" for value in node["enum"])
        elif node.get("type") not in (None, "object", "array"):
            yield f"{path}: {node['type']}"

    return sorted(set(walk(schema, "")))


def gate_items(project, *flags):
    """`P1 direct_call / call_arguments at vllm_ascend/a.py:3`, for each item of `analyze-range`."""
    roots = ["--vllm-root", project.up.path, "--ascend-root", project.down.path]
    done = knockon("analyze-range", *roots, "--old", project.old, "--new", project.new, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    items = re.findall(
        r"^### \d+\. (.+)\n\n.+\n- Affected vllm-ascend code: `(.+)`", done.stdout, re.M
    )
    return sorted(f"{heading} at {place}" for heading, place in items)
